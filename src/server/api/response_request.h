#pragma once

#include <string>

#include "server/api/conversation.h"

namespace caravan {

/// A request to /v1/responses, which is a chat in other words.
struct ResponseOrder {
  GenerationOrder generation;
  ReplyReading reading;
  std::string settings;  ///< A JSON object of what each Response repeats from its request.
};

ResponseOrder read_response_request(RequestFields& fields, const ApiCall& call);

}  // namespace caravan
