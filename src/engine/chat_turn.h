#pragma once

#include "engine/generate.h"
#include "text/chat_template.h"

// What every front end adds to a conversation, so that all give it the same answer.

namespace caravan {

/// With the present local time, which some templates write into the prompt.
ChatOptions dated_now(ChatOptions options);

/// Adds the text that ends a turn, for models in which no token does.
void stop_at_end_of_turn(GenerationRequest& request, const Tokenizer& tokenizer);

}  // namespace caravan
