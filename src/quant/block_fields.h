#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "quant/half.h"

// The pieces that quantized blocks are made of. Blocks are little-endian and have no alignment.

namespace caravan {

template <class T>
T load_field(const std::byte* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

template <class T>
void store_field(T value, std::byte* at) {
  std::memcpy(at, &value, sizeof value);
}

inline float load_f16(const std::byte* at) { return f16_to_f32(load_field<uint16_t>(at)); }
inline void store_f16(float value, std::byte* at) { store_field(f32_to_f16(value), at); }

/// `Bits`-bit numbers stored in runs of `Run` bytes: the lowest bits of a run's bytes hold `Run`
/// numbers, the next bits the following `Run`, and so on. With a run of 1 they are simply in order.
template <unsigned Bits, unsigned Run = 1>
struct BitPlanes {
  static constexpr unsigned planes = 8 / Bits;
  static constexpr unsigned mask = (1U << Bits) - 1;

  static int get(const std::byte* bytes, size_t index) {
    const auto byte = std::to_integer<unsigned>(bytes[index / (Run * planes) * Run + index % Run]);
    return static_cast<int>(byte >> (index / Run % planes * Bits) & mask);
  }

  /// Adds the first `count` numbers, each times `weight`, to `codes`.
  static void add(const std::byte* bytes, size_t count, int weight, int8_t* codes) {
    for (size_t run = 0; run < count / (Run * planes); ++run, bytes += Run) {
      for (unsigned plane = 0; plane < planes; ++plane, codes += Run) {
        for (unsigned i = 0; i < Run; ++i) {
          const int number = std::to_integer<uint8_t>(bytes[i]) >> (plane * Bits) & mask;
          codes[i] = static_cast<int8_t>(codes[i] + number * weight);
        }
      }
    }
  }

  /// Stores `Bits` bits of each of `count` codes, from bit `lowest_bit` up.
  static void store(const uint8_t* codes, size_t count, unsigned lowest_bit, std::byte* bytes) {
    std::memset(bytes, 0, count / planes);
    for (size_t run = 0; run < count / (Run * planes); ++run, bytes += Run) {
      for (unsigned plane = 0; plane < planes; ++plane, codes += Run) {
        for (unsigned i = 0; i < Run; ++i) {
          bytes[i] |= static_cast<std::byte>((codes[i] >> lowest_bit & mask) << (plane * Bits));
        }
      }
    }
  }
};

}  // namespace caravan
