#pragma once

#include <array>

#include "kernels/vector/block_reader.h"
#include "quant/codebooks.h"

// Formats with one plain scale for each block.

namespace caravan::vector {

template <WeightType weight_type, int values, class CodesType>
struct Format {
  static constexpr WeightType type = weight_type;
  static constexpr int block_values = values;
  using Codes = CodesType;
};

/// Codes through a table of 16 signed values, with `zero` added.
template <class V, const auto& values, int zero>
CARAVAN_INLINE Words<V> table_codes(Words<V> indices) {
  static constexpr auto table = [] {
    std::array<uint8_t, sizeof(Words<V>)> shifted{};
    for (size_t i = 0; i < shifted.size(); ++i) {
      shifted[i] = static_cast<uint8_t>(values[i % 16] + zero);
    }
    return shifted;
  }();
  return V::shuffle_bytes(load<Words<V>>(&table), indices);
}

struct Q4_0 : Format<WeightType::q4_0, 32, Coding<15, 8, 32>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    emit(
        0, [&](int quad) { return block.nibbles(0, quad); }, block.half(0), Floats<V>{});
  }
};

struct Q4F32 : Format<WeightType::q4_f32, 32, Coding<15, 8, 32>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    const auto scale = load<Floats<V>>(block.field(0));
    emit(
        0, [&](int quad) { return block.nibbles(0, quad); }, scale, Floats<V>{});
  }
};

struct Q4_1 : Format<WeightType::q4_1, 32, Coding<15, 0, 32, true>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    emit(
        0, [&](int quad) { return block.nibbles(0, quad); }, block.half(0), -block.half(1));
  }
};

template <WeightType type, int values>
struct Q4WithZero : Format<type, values, Coding<15, 0, 32, true>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    const Floats<V> scale = block.half(0);
    const Floats<V> minimum = scale * block.half(1);
    for (int group = 0; group < values / 32; ++group) {
      emit(
          group, [&](int quad) { return block.nibbles(4 * group, quad); }, scale, minimum);
    }
  }
};

template <class Block>
CARAVAN_INLINE auto five_bit_quads(const Block& block) {
  return [&block](int quad) { return block.nibbles(1, quad) | block.bits(0, quad, 1, 4); };
}

struct Q5_0 : Format<WeightType::q5_0, 32, Coding<31, 16, 32>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    emit(0, five_bit_quads(block), block.half(0), Floats<V>{});
  }
};

struct Q5_1 : Format<WeightType::q5_1, 32, Coding<31, 0, 32, true>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    emit(0, five_bit_quads(block), block.half(0), -block.half(1));
  }
};

struct Q8_0 : Format<WeightType::q8_0, 32, Coding<128, 0, 32>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    const auto quad_at = [&](int quad) { return block.word(quad) ^ V::byte_zero * each_byte; };
    emit(0, quad_at, block.half(0), Floats<V>{});
  }
};

struct Iq4Nl : Format<WeightType::iq4_nl, 32, Coding<128, 0, 32>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    const auto quad_at = [&](int quad) {
      return table_codes<V, iq4_values, V::byte_zero>(block.nibbles(0, quad));
    };
    emit(0, quad_at, block.half(0), Floats<V>{});
  }
};

struct Mxfp4 : Format<WeightType::mxfp4, 32, Coding<31, 16, 32>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    const auto quad_at = [&](int quad) {
      return table_codes<V, mxfp4_values, Codes::zero>(block.nibbles(0, quad));
    };
    // 2^(exponent − 128), of which the two smallest are subnormal.
    const Ints<V> exponent = V::load_i8(block.field(0)) & 0xFF;
    const Ints<V> scale = exponent < 2 ? (exponent + 1) << 21 : (exponent - 1) << 23;
    emit(0, quad_at, as<Floats<V>>(scale), Floats<V>{});
  }
};

struct Tq2_0 : Format<WeightType::tq2_0, 256, Coding<3, 1, 32>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    const Floats<V> scale = block.half(0);
    for (int half = 0; half < 2; ++half) {
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        const auto quad_at = [&](int quad) { return block.bits(8 * half + quad, 2 * i, 2); };
        emit(4 * half + i, quad_at, scale, Floats<V>{});
      }
    }
  }
};

struct Tq1_0 : Format<WeightType::tq1_0, 256, Coding<3, 1, 32>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    // A byte is a base-3 fraction of 256: each tripling brings the next digit to the front.
    Octets<V> fractions[13];
#pragma GCC unroll 13
    for (int i = 0; i < 13; ++i) fractions[i] = as<Octets<V>>(block.word(i));
    const auto next_digits = [&](int word) {
      const Octets<V> fraction = fractions[word];
      fractions[word] += fraction + fraction;
      return as<Words<V>>(-((fraction > 85) + (fraction > 170)));
    };
    const Floats<V> scale = block.half(0);
    for (int group = 0; group < 5; ++group) emit(group, next_digits, scale, Floats<V>{});
    for (int group = 5; group < 7; ++group) {
      emit(
          group, [&](int quad) { return next_digits(8 + quad % 4); }, scale, Floats<V>{});
    }
    emit(
        7, [&](int quad) { return next_digits(quad < 4 ? 8 + quad : 12); }, scale, Floats<V>{});
  }
};

}  // namespace caravan::vector
