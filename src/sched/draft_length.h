#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace caravan {

/// Learns what a decoding Step costs by its number of tokens. That is no straight line: one token
/// has kernels of its own, and a slow link costs the same for all.
class StepCosts {
 public:
  explicit StepCosts(uint32_t most_tokens) : entries_(size_t{most_tokens} + 1) {}

  void record(uint32_t tokens, double seconds);
  /// Hopeful for a size that was not tried lately, so that it gets tried. 0 before any `record`.
  double seconds(uint32_t tokens) const;

 private:
  struct Entry {
    double seconds = 0;
    uint64_t recorded_at = 0;
  };

  bool is_fresh(size_t tokens) const;

  std::vector<Entry> entries_;
  uint64_t records_ = 0;
};

/// A decoding Step as it is being put together.
struct DraftedStep {
  uint32_t tokens = 0;
  double expected_tokens = 0;  ///< That it will add to the answers.
  double drafting_seconds = 0;
};

/// How many guesses, with these chances in turn, give the Step the most tokens for its time. Adds
/// them to it. None, unless they promise a clear gain.
uint32_t add_best_draft(DraftedStep& step, const StepCosts& costs, std::span<const float> chances,
                        double seconds_per_guess);

}  // namespace caravan
