#include "sched/draft_length.h"

#include <algorithm>

namespace caravan {
namespace {

// Steps after which a cost is forgotten: the context has grown, or the machine was busy then.
constexpr uint64_t cost_lifetime = 256;
// Each further token, as a part of a Step with one. Processors were measured at 0.1 to 0.4.
constexpr double hoped_token_cost = 0.15;
// Chances and costs are estimates, and the best of several estimates flatters.
constexpr double least_gain = 1.08;

double hoped_cost(size_t tokens) { return 1 + hoped_token_cost * static_cast<double>(tokens - 1); }

}  // namespace

bool StepCosts::is_fresh(size_t tokens) const {
  return tokens < entries_.size() && entries_[tokens].recorded_at > 0 &&
         entries_[tokens].recorded_at + cost_lifetime > records_;
}

void StepCosts::record(uint32_t tokens, double seconds) {
  if (tokens >= entries_.size()) return;
  const double before = is_fresh(tokens) ? entries_[tokens].seconds : seconds;
  // Disturbances only ever add time, so a quick Step is believed sooner than a slow one.
  const double weight = seconds < before ? 0.5 : 0.2;
  entries_[tokens] = {before + weight * (std::min(seconds, 1.5 * before) - before), ++records_};
}

double StepCosts::seconds(uint32_t tokens) const {
  for (size_t distance = 0; distance < entries_.size() + tokens; ++distance) {
    for (const size_t known : {tokens - std::min<size_t>(distance, tokens), tokens + distance}) {
      if (is_fresh(known)) return entries_[known].seconds * hoped_cost(tokens) / hoped_cost(known);
    }
  }
  return 0;
}

uint32_t add_best_draft(DraftedStep& step, const StepCosts& costs, std::span<const float> chances,
                        double seconds_per_guess) {
  if (costs.seconds(step.tokens) <= 0) return 0;
  const auto speed = [&](const DraftedStep& some) {
    return some.expected_tokens / (costs.seconds(some.tokens) + some.drafting_seconds);
  };
  const uint32_t tokens_before = step.tokens;
  // The gain is that of one sequence among those in the Step.
  double best_speed = speed(step) * (1 + (least_gain - 1) / step.expected_tokens);
  DraftedStep longer = step;
  double all_right = 1;
  for (const float chance : chances) {
    all_right *= chance;
    longer = {longer.tokens + 1, longer.expected_tokens + all_right,
              longer.drafting_seconds + seconds_per_guess};
    if (speed(longer) <= best_speed) continue;
    best_speed = speed(longer);
    step = longer;
  }
  return step.tokens - tokens_before;
}

}  // namespace caravan
