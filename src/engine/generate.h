#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "sample/sampler.h"
#include "sched/drafter.h"

namespace caravan {

inline constexpr uint32_t max_alternatives = 64;

struct GenerationRequest {
  std::vector<TokenId> prompt;
  uint32_t max_tokens = UINT32_MAX;
  SamplerSettings sampling;
  bool ignore_end = false;  ///< Never chooses one of the model's end tokens.
  std::vector<std::string> stops;

  uint32_t min_tokens = 0;           ///< Until there are so many, no token ends the answer.
  std::vector<TokenId> stop_tokens;  ///< They end the answer as the model's end tokens do.
  bool keep_stop = false;            ///< The text ends after the stop string, not before it.
  bool show_special = false;         ///< Control tokens give their text.

  /// If set, `on_token` gets log probabilities, with so many alternatives: `max_alternatives` or
  /// fewer. They are the model's own, untouched by samplers.
  std::optional<uint32_t> logprobs;
  /// The same for `on_prompt_token`. Such a prompt is computed whole, even if it is cached.
  std::optional<uint32_t> prompt_logprobs;
  bool hash_logits = false;  ///< Fills `Generation::logits_hash`.

  /// At a full context, drops the older half of what follows the prompt's first `keep` tokens, and
  /// goes on. A BOS token is always kept.
  bool context_shift = false;
  uint32_t keep = 0;
};

struct TokenScore {
  TokenId token = 0;
  float log_probability = 0;
};

struct ScoredToken {
  TokenId token = 0;
  /// Unless it was not asked for, or this is the prompt's first token.
  std::optional<float> log_probability;
  std::span<const TokenScore> alternatives;  ///< The likeliest tokens, the best first.
};

/// Any may be empty. What they are given lasts until they return.
struct GenerationListener {
  std::function<void(std::span<const float> logits)> on_logits;  ///< Behind each new token.
  std::function<void(std::string_view text)> on_text;            ///< Valid UTF-8, never empty.
  std::function<void(const ScoredToken&)> on_token;              ///< Before its text.
  std::function<void(const ScoredToken&)> on_prompt_token;       ///< With `prompt_logprobs`.
};

struct Generation {
  enum class Finish { stop, max_tokens, context_full, cancelled };

  std::vector<TokenId> tokens;  ///< Without the one that ended the answer.
  Finish finish = Finish::max_tokens;
  double prompt_seconds = 0;
  double decode_seconds = 0;
  uint32_t decode_steps = 0;  ///< Tokens chosen in `decode_seconds`.

  std::optional<std::string> stop_string;  ///< The one that ended the answer.
  std::optional<TokenId> stop_token;       ///< Likewise.
  uint32_t prompt_tokens = 0;
  uint32_t cached_tokens = 0;  ///< Of the prompt's, those that came from the prefix cache.
  uint32_t draft_tokens = 0;
  uint32_t accepted_draft_tokens = 0;
  uint32_t context_shifts = 0;
  std::string logits_hash;
};

/// Fails on a prompt that is empty, longer than the context, or has an id beyond the vocabulary.
/// It needs no weights, so call it before loading them.
void check_prompt(const Engine& engine, std::span<const TokenId> prompt);
void check_prompt(std::span<const TokenId> prompt, uint32_t context, uint32_t vocabulary_size);
/// Likewise, and on settings beyond their limits.
void check_request(const GenerationRequest& request, uint32_t context, uint32_t vocabulary_size);

/// Continues one prompt; a Service does that for many. Without a tokenizer there is no text.
/// Nothing is allocated from the first token to the last. A drafter changes only the speed, and
/// needs `step_outputs` above 1.
Generation generate(Engine& engine, const std::optional<Tokenizer>& tokenizer,
                    const GenerationRequest& request, const GenerationListener& listener,
                    Drafter* drafter = nullptr);

}  // namespace caravan
