#include "chat/context_window.h"

#include <algorithm>

namespace caravan {
namespace {

// From the short side: a loaded chat may be far too long to render whole.
size_t most_turns_within(size_t turns, size_t most_tokens, PromptLength length) {
  size_t fitting = 1;
  size_t too_many = turns + 1;
  while (fitting + 1 < too_many) {
    const size_t tried = too_many > turns ? std::min(2 * fitting, turns) : (fitting + too_many) / 2;
    (length(tried) <= most_tokens ? fitting : too_many) = tried;
  }
  return fitting;
}

}  // namespace

size_t turns_to_keep(size_t turns, uint32_t context, uint32_t max_reply, PromptLength length) {
  const uint32_t for_reply = std::max(std::min(max_reply, context / 4), 1U);
  const size_t fitting = most_turns_within(turns, context - for_reply, length);
  return fitting == turns ? turns : most_turns_within(fitting, context / 2, length);
}

}  // namespace caravan
