#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "sample/sampler.h"

namespace caravan {

struct GenerationRequest {
  std::vector<TokenId> prompt;
  uint32_t max_tokens = UINT32_MAX;
  SamplerSettings sampling;
  bool ignore_end = false;  ///< Never chooses a token that would end the answer.
  std::vector<std::string> stops;
};

/// Any may be empty.
struct GenerationListener {
  std::function<void(std::span<const float> logits)> on_logits;  ///< Behind each new token.
  std::function<void(std::string_view text)> on_text;            ///< Valid UTF-8, never empty.
};

struct Generation {
  enum class Finish { stop, max_tokens, context_full };

  std::vector<TokenId> tokens;  ///< Without the one that ended the answer.
  Finish finish = Finish::max_tokens;
  double prompt_seconds = 0;
  double decode_seconds = 0;
  uint32_t decode_steps = 0;
};

/// Fails on a prompt that is empty, longer than the context, or has an id beyond the vocabulary.
/// It needs no weights, so call it before loading them.
void check_prompt(const Engine& engine, std::span<const TokenId> prompt);

/// The one loop that continues a prompt. Without a tokenizer there is no text. Nothing is allocated
/// from the first token to the last.
Generation generate(Engine& engine, const std::optional<Tokenizer>& tokenizer,
                    const GenerationRequest& request, const GenerationListener& listener);

}  // namespace caravan
