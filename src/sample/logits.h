#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/units.h"

namespace caravan {

bool all_finite(std::span<const float> logits);

/// The natural logarithm of the token's softmax probability.
double log_probability(std::span<const float> logits, TokenId token);

/// A row's hash is the wrapping sum of this over its parts.
uint64_t hash_logits(std::span<const float> logits, TokenId first = 0);

/// The `logits_hash` of a run. A row's hash is the wrapping sum of `mix64(id << 32 | bits)`, so its
/// parts can be hashed apart; rows are chained by `hash = mix64(hash ^ row)`.
class LogitsHash {
 public:
  void add_row(std::span<const float> logits) { add_row_hash(hash_logits(logits)); }
  void add_row_hash(uint64_t row);
  /// 16 hexadecimal digits.
  std::string text() const;

 private:
  uint64_t hash_ = 0;
};

}  // namespace caravan
