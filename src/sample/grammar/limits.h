#pragma once

#include <cstdint>

#include "base/error.h"
#include "base/units.h"

namespace caravan::grammar {

inline constexpr Bytes max_grammar_text = mebibytes(1);
inline constexpr uint32_t max_grammar_nodes = 1'000'000;
inline constexpr uint32_t max_grammar_nesting = 100;
inline constexpr uint32_t max_grammar_repeats = 100'000;

/// Bounds the time and memory of one job, whatever it is given.
class Effort {
 public:
  /// For making a grammar.
  Effort() = default;
  Effort(uint64_t steps, const char* complaint) : left_(steps), complaint_(complaint) {}

  void spend(uint64_t steps) {
    if (steps > left_) fail("{}", complaint_);
    left_ -= steps;
  }

 private:
  uint64_t left_ = 20'000'000;
  const char* complaint_ =
      "the grammar is too complex to compile. Use fewer alternatives, simpler patterns or smaller "
      "counts.";
};

}  // namespace caravan::grammar
