#pragma once

#include "kernels/vector/simple_formats.h"

// Formats whose blocks of 256 have a small integer scale for each group. Inner loops are unrolled
// so that every shift is by a constant.

namespace caravan::vector {

template <class V>
CARAVAN_INLINE Floats<V> byte_as_floats(Words<V> word, int byte) {
  return to_floats<V>(word >> (8 * byte) & 0xFF);
}

struct Q2K : Format<WeightType::q2_k, 256, Coding<3, 0, 16, true>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    const Floats<V> scale = block.half(0);
    const Floats<V> minimum = block.half(1);
    for (int half = 0; half < 2; ++half) {
#pragma GCC unroll 8
      for (int i = 0; i < 8; ++i) {
        const auto quad_at = [&](int quad) {
          return block.bits(4 + 8 * half + i % 2 * 4 + quad, i / 2 * 2, 2);
        };
        emit(8 * half + i, quad_at, scale * to_floats<V>(block.entry(2 * half, 2 * i, 4)),
             minimum * to_floats<V>(block.entry(2 * half, 2 * i + 1, 4)));
      }
    }
  }
};

struct Q3K : Format<WeightType::q3_k, 256, Coding<7, 4, 16>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    const Floats<V> scale = block.half(0);
#pragma GCC unroll 16
    for (int group = 0; group < 16; ++group) {
      const auto quad_at = [&](int quad) {
        const int word = group % 2 * 4 + quad;
        return block.bits(8 + group / 8 * 8 + word, group % 8 / 2 * 2, 2) |
               block.bits(word, group / 2, 1, 2);
      };
      const Words<V> subscales =
          block.bits(24 + group / 4 % 2, group / 8 * 4, 4) | block.bits(26, group / 4 * 2, 2, 4);
      emit(group, quad_at, scale * (byte_as_floats<V>(subscales, group % 4) - 32.0F), Floats<V>{});
    }
  }
};

/// Q4_K and Q5_K, which adds 8 words of fifth bits ahead of the codes.
template <WeightType type, bool fifth_bits>
struct Q45K : Format<type, 256, Coding<fifth_bits ? 31 : 15, 0, 32, true>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    const Floats<V> scale = block.half(0);
    const Floats<V> minimum = block.half(1);
#pragma GCC unroll 8
    for (int group = 0; group < 8; ++group) {
      const auto quad_at = [&](int quad) {
        const Words<V> low =
            block.bits((fifth_bits ? 11 : 3) + group / 2 * 8 + quad, group % 2 * 4, 4);
        return fifth_bits ? low | block.bits(3 + quad, group, 1, 4) : low;
      };
      const auto six_bits = [&](int word) {
        return byte_as_floats<V>(group < 4 ? block.bits(word, 0, 6)
                                           : block.bits(2, 4 * word, 4) | block.bits(word, 6, 2, 4),
                                 group % 4);
      };
      emit(group, quad_at, scale * six_bits(0), minimum * six_bits(1));
    }
  }
};

struct Q6K : Format<WeightType::q6_k, 256, Coding<63, 32, 16>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    const Floats<V> scale = block.half(0);
    for (int half = 0; half < 2; ++half) {
#pragma GCC unroll 8
      for (int i = 0; i < 8; ++i) {
        const auto quad_at = [&](int quad) {
          return block.bits(16 * half + i % 4 * 4 + quad, i / 4 * 4, 4) |
                 block.bits(32 + 8 * half + i % 2 * 4 + quad, i / 2 * 2, 2, 4);
        };
        const Ints<V> subscale =
            as<Ints<V>>(block.word(48 + 2 * half + i / 4) << (24 - i % 4 * 8)) >> 24;
        emit(8 * half + i, quad_at, scale * to_floats<V>(subscale), Floats<V>{});
      }
    }
  }
};

struct Iq4Xs : Format<WeightType::iq4_xs, 256, Coding<128, 0, 32>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    const Floats<V> scale = block.half(0);
    Words<V> low = block.word(0);
    Words<V> high = V::load_u16(block.field(1)) << 4;
    for (int group = 0; group < 8; ++group, low >>= 4, high >>= 2) {
      const auto quad_at = [&](int quad) {
        return table_codes<V, iq4_values, V::byte_zero>(block.nibbles(1 + 4 * group, quad));
      };
      emit(group, quad_at, scale * to_floats<V>(((low & 15) | (high & 48)) - 32), Floats<V>{});
    }
  }
};

}  // namespace caravan::vector
