#pragma once

#include <arm_neon.h>

#include "kernels/vector/kernel_table.h"

namespace caravan::vector {

/// `Q6K` in half the instructions: Arm shifts a nibble into place and merges it in one.
struct NeonQ6K : Q6K {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    const Floats<V> scale = block.half(0);
    uint8x16_t later[4][4];  // Each byte of low bits also serves the group that is four further.
#pragma GCC unroll 16
    for (int group = 0; group < 16; ++group) {
      const int half = group / 8;
      const int i = group % 4;
      const auto quad_at = [&](int quad) {
        if (group % 8 >= 4) return as<Words<V>>(later[i][quad]);
        const auto low = as<uint8x16_t>(block.word(16 * half + 4 * i + quad));
        const auto high = as<uint8x16_t>(block.word(32 + 8 * half + i % 2 * 4 + quad));
        const uint8x16_t tops = high >> (i / 2 * 2) & 0x33;
        later[i][quad] = vsriq_n_u8(tops, low, 4);
        return as<Words<V>>(vsliq_n_u8(low, tops, 4));
      };
      const Ints<V> subscale = as<Ints<V>>(block.word(48 + group / 4) << (24 - i * 8)) >> 24;
      emit(group, quad_at, scale * to_floats<V>(subscale), Floats<V>{});
    }
  }
};

/// Q4_K with a quicker way to its subscales: one look-up puts a byte at the end of a large float.
struct NeonQ4K : Q45K<WeightType::q4_k, false> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    const Floats<V> factors[2] = {block.half(0), block.half(1)};
    auto biased = as<uint8x16_t>(splat<Floats<V>>(integer_rounder));
#pragma GCC unroll 8
    for (int group = 0; group < 8; ++group) {
      const auto quad_at = [&](int quad) {
        return block.bits(3 + group / 2 * 8 + quad, group % 2 * 4, 4);
      };
      const auto scaled = [&](int word) {
        const Words<V> bytes = group < 4 ? block.bits(word, 0, 6)
                                         : block.bits(2, 4 * word, 4) | block.bits(word, 6, 2, 4);
        // An index out of range leaves its byte as it was.
        const Words<V> indices = Words<V>{0, 4, 8, 12} + (0xFFFFFF00 + group % 4);
        biased = vqtbx1q_u8(biased, as<uint8x16_t>(bytes), as<uint8x16_t>(indices));
        return factors[word] * (as<Floats<V>>(biased) - integer_rounder);
      };
      const Floats<V> scale = scaled(0);
      emit(group, quad_at, scale, scaled(1));
    }
  }
};

/// `kernel_table`, with the rows that are tuned for Arm.
template <class V>
constexpr KernelSet neon_table() {
  KernelSet table = kernel_table<V>();
  table.multiply[static_cast<size_t>(WeightType::q6_k)] = multiply_quantized<V, NeonQ6K>;
  table.multiply[static_cast<size_t>(WeightType::q4_k)] = multiply_quantized<V, NeonQ4K>;
  return table;
}

}  // namespace caravan::vector
