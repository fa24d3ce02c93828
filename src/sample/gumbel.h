#pragma once

#include <bit>
#include <limits>
#include <utility>

#include "base/mix.h"
#include "kernels/portable_math.h"
#include "sample/output.h"

namespace caravan {

/// Draws from the softmax of the candidates entered: the highest logit + temperature × noise wins.
/// A score depends on no other candidate, so neither their order nor heats held apart matter.
class GumbelRace {
 public:
  GumbelRace(uint64_t seed, uint32_t position, double temperature)
      : key_(mix64(seed)), position_(uint64_t{position} << 32), temperature_(temperature) {}

  void enter(Candidate candidate) {
    const uint64_t bits = mix64(key_ ^ mix64(position_ | candidate.token));
    // The noise is below −log(1 − uniform), which spares nearly every token two logarithms.
    const double most_noise = 0.7 * (std::countl_one(bits) + 1);
    if (candidate.logit + temperature_ * most_noise < score_.first) return;

    const double uniform = (static_cast<double>(bits >> 12) + 0.5) * 0x1p-52;
    const Score score =
        exact_sum(candidate.logit, temperature_ * -portable::log(-portable::log(uniform)));
    if (score > score_ || (score == score_ && candidate.token < winner_.token)) {
      score_ = score;
      winner_ = candidate;
    }
  }

  Candidate winner() const { return winner_; }

 private:
  /// A sum and its rounding error: noise still parts equal logits at the lowest temperatures.
  using Score = std::pair<double, double>;

  static Score exact_sum(double a, double b) {
    const double sum = a + b;
    const double b_taken = sum - a;
    return {sum, (a - (sum - b_taken)) + (b - b_taken)};
  }

  uint64_t key_;
  uint64_t position_;
  double temperature_;
  Score score_{-std::numeric_limits<double>::infinity(), 0};
  Candidate winner_{};
};

}  // namespace caravan
