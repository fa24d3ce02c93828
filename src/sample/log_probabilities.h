#pragma once

#include <span>

#include "sample/output.h"

namespace caravan {

/// The model's own log probabilities in one row, untouched by samplers. The row must outlive it.
class LogProbabilities {
 public:
  explicit LogProbabilities(std::span<const float> row);

  double of(TokenId token) const { return row_[token] - highest_ - log_total_; }
  /// Fills `room` with the likeliest tokens, best first, each with its log probability as `logit`.
  std::span<Candidate> top(std::span<Candidate> room) const;

 private:
  std::span<const float> row_;
  double highest_;
  double log_total_;
};

}  // namespace caravan
