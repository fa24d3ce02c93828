#pragma once

#include <span>
#include <string>

#include "program/program.h"

namespace caravan {

/// 128 bits of xxHash. All zeros stand for a hash that is not known.
struct ContentHash {
  uint64_t low = 0;
  uint64_t high = 0;
  CARAVAN_FIELDS(low, high)

  bool known() const { return (low | high) != 0; }
  /// 32 hex digits.
  std::string text() const;
  friend bool operator==(ContentHash, ContentHash) = default;
};

ContentHash hash_bytes(std::span<const std::byte> bytes, uint64_t seed = 0);

/// The name of a whole piece of the grid. Equal names mean equal bytes once packed.
ContentHash hash_piece(const Weight& weight, std::span<const std::byte> stored);

}  // namespace caravan
