#pragma once

#include "sample/pool.h"
#include "sample/settings.h"

namespace caravan {

/// The final draw, with the samplers that steer by how likely the earlier tokens were: Mirostat, or
/// else adaptive-p.
class FeedbackDraw {
 public:
  FeedbackDraw(const SamplerSettings& settings, uint32_t vocabulary_size);

  TokenId draw(CandidatePool& pool, uint32_t position);
  /// Learns from the latest draw, if that gave this token.
  void accept(TokenId token);

 private:
  size_t mirostat_count(CandidatePool& pool) const;
  Candidate draw_near_target(const CandidatePool& pool, const CandidatePool::Softmax& softmax,
                             uint32_t position) const;

  const SamplerSettings& settings_;
  uint32_t vocabulary_size_;
  double most_surprise_;        ///< Mirostat's μ, in bits.
  double average_probability_;  ///< Adaptive-p's.
  std::optional<TokenId> drawn_;
  double drawn_log_probability_ = 0;
};

}  // namespace caravan
