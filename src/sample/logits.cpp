#include "sample/logits.h"

#include <fmt/core.h>

#include <bit>

#include "base/mix.h"
#include "sample/log_probabilities.h"

namespace caravan {

bool all_finite(std::span<const float> logits) {
  // Adding one to an exponent of all ones carries into the sign. Runs of 32 become vector code.
  const auto carry = [](float logit) {
    return (std::bit_cast<uint32_t>(logit) & 0x7F800000) + 0x00800000;
  };
  uint32_t carries = 0;
  for (; logits.size() >= 32; logits = logits.subspan(32)) {
    for (const float logit : logits.first<32>()) carries |= carry(logit);
  }
  for (const float logit : logits) carries |= carry(logit);
  return carries >> 31 == 0;
}

double log_probability(std::span<const float> logits, TokenId token) {
  return LogProbabilities(logits).of(token);
}

uint64_t hash_logits(std::span<const float> logits, TokenId first) {
  uint64_t row = 0;
  for (uint64_t id = 0; id < logits.size(); ++id) {
    row += mix64((first + id) << 32 | std::bit_cast<uint32_t>(logits[id]));
  }
  return row;
}

void LogitsHash::add_row_hash(uint64_t row) { hash_ = mix64(hash_ ^ row); }

std::string LogitsHash::text() const { return fmt::format("{:016x}", hash_); }

}  // namespace caravan
