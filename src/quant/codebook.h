#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace caravan {

/// A table of short vectors, each of `Width` values drawn from a few levels.
template <size_t Entries, size_t Width>
struct Codebook {
  static constexpr size_t entries = Entries;
  static constexpr size_t width = Width;
  static constexpr size_t level_bits = Width == 8 ? 2 : 3;

  std::array<int8_t, 1 << level_bits> levels;
  std::array<uint16_t, Entries> packed;  ///< Indexes into `levels`, the first in the lowest bits.

  constexpr int8_t value(size_t entry, size_t position) const {
    return levels[packed[entry] >> (position * level_bits) & (levels.size() - 1)];
  }
};

/// Eight sign bits (set for negative) from the seven that are stored: their parity is always even.
constexpr uint8_t signs_with_parity(uint32_t seven_bits) {
  return static_cast<uint8_t>(seven_bits | (std::popcount(seven_bits) & 1U) << 7);
}

}  // namespace caravan
