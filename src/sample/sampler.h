#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sample/output.h"

namespace caravan {

/// With llama.cpp's defaults and order: top-k, top-p, min-p, and temperature last.
struct SamplerSettings {
  float temperature = 0.8F;  ///< 0 or less is greedy.
  uint32_t top_k = 40;       ///< 0 keeps all.
  float top_p = 0.95F;
  float min_p = 0.05F;
  uint64_t seed = 0;
  std::vector<TokenId> banned;
};

/// Chooses tokens by Gumbel-max, with noise that depends only on the seed, the position and the
/// token. So it keeps no state, and a token that is computed again is the same token. Equal logits
/// go to the lower id. It allocates only at construction.
class Sampler {
 public:
  Sampler(SamplerSettings settings, uint32_t vocabulary_size);

  /// `logits` must be finite.
  TokenId sample(std::span<const float> logits, uint32_t position);

 private:
  void keep_best(std::span<const float> logits, size_t count);
  void cut_to_top_p();
  TokenId draw(uint32_t position) const;

  SamplerSettings settings_;
  std::vector<Candidate> candidates_;
};

}  // namespace caravan
