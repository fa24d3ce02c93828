#pragma once

#include "server/api/batch.h"

// Log probabilities, as replies give them.

namespace caravan {

/// A token with its log probability and alternatives, as chat and the Responses API give it.
Json token_scores_json(const AnswerToken& token, const Tokenizer& tokenizer);
/// vLLM's `prompt_logprobs`.
Json prompt_scores_json(const std::vector<AnswerToken>& prompt, const Tokenizer& tokenizer);
/// A token's text, or its bytes as `bytes:\xe2\x80` if they are no whole characters.
std::string token_label(TokenId token, const Tokenizer& tokenizer);

}  // namespace caravan
