#pragma once

#include <string>
#include <vector>

#include "engine/service.h"
#include "text/reply/reply_format.h"

namespace caravan {

/// What the routes know of the model, and what a request gets unless it says otherwise.
struct ServedModel {
  std::vector<std::string> names;  ///< Replies carry the first.
  Tokenizer tokenizer;
  uint32_t vocabulary_size = 0;
  uint32_t embedding_size = 0;
  ChatOptions chat;
  ReplyFormat format;

  GenerationRequest defaults;
  bool seed_is_fixed = false;  ///< Otherwise each request draws its own.
  Pooling pooling = Pooling::mean;
};

}  // namespace caravan
