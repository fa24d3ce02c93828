#pragma once

#include "kernels/vector/lanes.h"

// A quantized format is a struct with its `type`, its `block_values`, its `Codes`, and
//
//     static void unpack(BlockReader<V, type> block, const Emit& emit);
//
// which calls `emit(group, quad_at, scale, minimum)` for each group in order. `quad_at(q)` gives
// the group's codes 4q to 4q + 3, a byte each, in every lane. The kernel for few tokens multiplies
// them at once, and the batched kernel keeps them for many tokens.

namespace caravan::vector {

/// What a kernel must know of a format's codes. A weight is scale · (code − zero) − minimum.
template <int largest_code, int zero_point, int group_values, bool minimums = false>
struct Coding {
  /// Bounds how many products fit in 16 bits. 128 means any signed byte, plus `V::byte_zero`.
  static constexpr int largest = largest_code;
  static constexpr int zero = zero_point;
  static constexpr int group = group_values;
  static constexpr int quads = group_values / 4;
  static constexpr bool has_minimum = minimums;
  static constexpr bool full_range = largest_code == 128;
};

inline constexpr uint32_t each_byte = 0x01010101;

/// One block of `V::lanes` neighbouring rows of a tile.
template <class V, WeightType type>
class BlockReader {
 public:
  BlockReader(const std::byte* block, uint32_t first_row)
      : fields_(block + first_row * shape.field_bytes),
        words_(block + first_word_offset(shape, first_row)) {}

  const std::byte* field(int index) const {
    return fields_ + index * block_size * shape.field_bytes;
  }
  Floats<V> half(int index) const { return V::load_f16(field(index)); }

  Words<V> word(int index) const { return load<Words<V>>(words_ + index * cache_line_bytes); }

  /// `count` bits from each byte of a word, moved from bit `from` to bit `to`.
  Words<V> bits(int index, int from, int count, int to = 0) const {
#if defined(__aarch64__)
    // Arm shifts single bytes, which spares their top bits the mask.
    if (from + count == 8 && to == 0) return as<Words<V>>(as<Octets<V>>(word(index)) >> from);
#endif
    const uint32_t mask = ((1U << count) - 1) << to;
    return (from >= to ? word(index) >> (from - to) : word(index) << (to - from)) &
           mask * each_byte;
  }

  /// Quad `quad` of 32 codes that lie as in Q4_0, from word `first` on.
  Words<V> nibbles(int first, int quad) const { return bits(first + quad % 4, quad / 4 * 4, 4); }

  /// Entry `index` of a list of `width`-bit numbers that starts at word `first`.
  Words<V> entry(int first, int index, int width) const {
    return word(first + index * width / 32) >> (index * width % 32) & ((1U << width) - 1);
  }

 private:
  static constexpr BlockShape shape = block_shape(type);

  const std::byte* fields_;
  const std::byte* words_;
};

}  // namespace caravan::vector
