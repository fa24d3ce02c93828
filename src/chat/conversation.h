#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"

namespace caravan {

struct Turn {
  std::string message;
  std::optional<std::string> reply;  ///< Only the newest turn may lack one.
  std::string reasoning;

  bool operator==(const Turn&) const = default;
};

/// All that was said, whether or not the context still holds it.
struct Conversation {
  std::string system;  ///< Empty if there is no system message.
  std::vector<Turn> turns;

  bool operator==(const Conversation&) const = default;
};

/// As the `messages` of an OpenAI request.
Json as_messages(const std::string& system, std::span<const Turn> turns);

}  // namespace caravan
