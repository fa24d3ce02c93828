#pragma once

#include <cstddef>
#include <cstdint>

#include "base/function_ref.h"

namespace caravan {

/// The length in tokens of the prompt that has only so many of the newest turns.
using PromptLength = FunctionRef<size_t(size_t newest_turns)>;

/// How many of the newest `turns` a prompt keeps: all, while that leaves the reply a quarter of the
/// context or its `max_reply` tokens. Otherwise those that fill half of it, so that computing them
/// again is rare. The newest is always kept. It asks for no more than twice the turns that fit.
size_t turns_to_keep(size_t turns, uint32_t context, uint32_t max_reply, PromptLength length);

}  // namespace caravan
