#include "sample/log_probabilities.h"

#include <algorithm>

#include "kernels/portable_math.h"
#include "sample/candidates.h"

namespace caravan {

LogProbabilities::LogProbabilities(std::span<const float> row)
    : row_(row), highest_(*std::ranges::max_element(row)) {
  double total = 0;
  for (const float logit : row) {
    // Even a million tokens this far behind add less than a float can show.
    if (logit >= highest_ - 32) total += portable::exp(logit - highest_);
  }
  log_total_ = portable::log(total);
}

std::span<Candidate> LogProbabilities::top(std::span<Candidate> room) const {
  const std::span best = select_best(row_, 0, room);
  for (Candidate& candidate : best) candidate.logit = static_cast<float>(of(candidate.token));
  return best;
}

}  // namespace caravan
