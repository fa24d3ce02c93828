#pragma once

#include <cstdint>
#include <span>

#include "base/fields.h"
#include "base/units.h"

namespace caravan {

struct Candidate {
  float logit;
  TokenId token;

  /// Better ones first.
  bool operator<(const Candidate& other) const {
    return logit > other.logit || (logit == other.logit && token < other.token);
  }
};

inline constexpr uint32_t max_candidates = 256;

/// How much of a position's result must reach the coordinator.
struct OutputWish {
  enum class Kind : uint8_t {
    row,     ///< All logits.
    best,    ///< The `count` best of them, at most `max_candidates`.
    drawn,   ///< The one that Gumbel-max draws from all, at `temperature` and with `seed`.
    hidden,  ///< The last norm's output, in place of logits.
  };
  Kind kind = Kind::row;
  uint32_t count = 0;
  float temperature = 0;
  uint64_t seed = 0;
  bool hashed = true;  ///< Otherwise `StepOutput::row_hash` is not needed, and may be anything.
  CARAVAN_FIELDS(kind, count, temperature, seed, hashed)
};

/// What follows a position. One of its spans is filled: the one wished for, or else `row`.
struct StepOutput {
  std::span<const float> row;
  std::span<const Candidate> best;  ///< Better ones first.
  std::span<const float> hidden;
  uint64_t row_hash = 0;  ///< As `hash_logits` gives it for the whole row.
};

}  // namespace caravan
