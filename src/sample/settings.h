#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "sample/grammar/grammar.h"

namespace caravan {

/// A step of sampling whose place can be chosen.
enum class SamplerStage : uint8_t {
  penalties,
  dry,
  top_n_sigma,
  top_k,
  tail_free,
  typical,
  top_p,
  min_p,
  top_a,
  eta,
  epsilon,
  xtc,
  smoothing,
  temperature,
};

struct LogitBias {
  TokenId token;
  float bias;  ///< −∞ bans it.
};

/// With llama.cpp's defaults and order; docs/sampling.md defines each. Text and JSON become
/// settings through sample/setting_table.h, which checks their ranges.
struct SamplerSettings {
  static constexpr uint32_t whole_context = UINT32_MAX;

  float temperature = 0.8F;  ///< 0 or less is greedy.
  uint32_t top_k = 40;       ///< 0 keeps all.
  float top_p = 0.95F;
  float min_p = 0.05F;
  uint64_t seed = 0;
  std::vector<TokenId> banned{};

  std::vector<TokenId> allowed{};  ///< Empty allows all.
  std::vector<LogitBias> biases{};
  std::vector<std::string> bad_words{};
  uint32_t no_repeat_ngram = 0;
  uint32_t min_tokens = 0;  ///< No end token comes before so many others.
  std::optional<Grammar> grammar{};

  float repeat_penalty = 1;
  float presence_penalty = 0;
  float frequency_penalty = 0;
  uint32_t penalty_window = 64;
  bool penalize_newline = true;
  /// Whether the prompt counts for presence and frequency, as in llama.cpp. OpenAI's do not.
  bool penalize_prompt = true;

  float dry_multiplier = 0;
  float dry_base = 1.75F;
  uint32_t dry_allowed_length = 2;
  uint32_t dry_window = 64;
  std::vector<std::string> dry_breakers{"\n", ":", "\"", "*"};

  float top_n_sigma = 0;
  float tail_free = 1;
  float typical = 1;
  float top_a = 0;
  float eta_cutoff = 0;      ///< In units of 0.0001.
  float epsilon_cutoff = 0;  ///< In units of 0.0001.
  float xtc_probability = 0;
  float xtc_threshold = 0.1F;

  float smoothing_factor = 0;
  float smoothing_curve = 1;
  float dynatemp_range = 0;
  float dynatemp_min = 0;
  float dynatemp_max = 0;  ///< If above 0, it and `dynatemp_min` take the place of the range.
  float dynatemp_exponent = 1;

  uint32_t mirostat = 0;
  float mirostat_tau = 5;
  float mirostat_eta = 0.1F;
  float adaptive_target = -1;
  float adaptive_decay = 0.9F;
  float skew = 0;

  /// Empty is the order of SamplerStage. Stages left out do not run.
  std::vector<SamplerStage> order{};
  /// Moves the temperature after all cuts, or (as in Aphrodite and OpenAI) before them.
  std::optional<bool> temperature_last{};
  /// Makes `Sampler::wish` ask for whole rows, as log probabilities need.
  bool whole_rows = false;

  /// Whether the Sampler must be given a TokenIndex.
  bool needs_token_index() const {
    return grammar || !bad_words.empty() || min_tokens > 0 || !penalize_newline ||
           (dry_multiplier > 0 && !dry_breakers.empty());
  }
};

}  // namespace caravan
