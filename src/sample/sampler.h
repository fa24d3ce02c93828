#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "sample/output.h"
#include "sample/settings.h"
#include "sample/token_index.h"

namespace caravan {

/// Fails on a setting that names an id beyond the vocabulary.
void check_named_tokens(const SamplerSettings& settings, uint32_t vocabulary_size);

/// Chooses the tokens of one answer by Gumbel-max, with noise that depends only on the seed, the
/// position and the token. Only `accept` changes what it will choose, so a token that is computed
/// again is the same token. Equal logits go to the lower id.
///
/// Without a grammar it allocates only at construction: little if its wish is `best` or `drawn`,
/// and else up to 12 bytes for each id.
class Sampler {
 public:
  /// With no prompt, for settings that need no TokenIndex.
  Sampler(SamplerSettings settings, uint32_t vocabulary_size);
  /// `context` is the most tokens that prompt and answer will come to. `index` may be null unless
  /// `settings.needs_token_index()`. Fails on a setting that names an id beyond the vocabulary.
  Sampler(SamplerSettings settings, uint32_t vocabulary_size, std::span<const TokenId> prompt,
          uint32_t context, std::shared_ptr<const TokenIndex> index);
  Sampler(Sampler&&) noexcept;
  Sampler& operator=(Sampler&&) noexcept;
  ~Sampler();

  /// The least of each row that these settings need. It never changes, so it holds for drafts too.
  OutputWish wish() const;

  /// The token at `position`. Logits must be finite. Fails if the settings leave no token.
  TokenId sample(std::span<const float> logits, uint32_t position);
  /// The same token, from what was wished for or from the row.
  TokenId sample(const StepOutput& output, uint32_t position);
  /// Adds the token just sampled to the answer. Call it before sampling the next.
  void accept(TokenId token);

  /// The probability that the latest `sample` gave each id, for inspection. Adaptive-p's pull
  /// does not show in it, and it is all 0 if the wish is `drawn`.
  std::vector<double> latest_probabilities() const;

 private:
  class Chain;
  std::unique_ptr<Chain> chain_;
};

}  // namespace caravan
