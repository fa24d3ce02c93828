#pragma once

#include <array>

#include "kernels/vector/k_formats.h"
#include "quant/codebooks.h"

// Formats whose codes are indexes into a table of short vectors.

namespace caravan::vector {

/// Four entries of a book in each lane.
template <class V, const auto& book>
class Entries {
  using Book = std::remove_cvref_t<decltype(book)>;

 public:
  /// From two words that each hold two 16-bit indexes: of entries 0 and 2, and of 1 and 3.
  Entries(Words<V> even, Words<V> odd)
      : even_(V::template look_up_pairs<Book::entries>(table.data(), even)),
        odd_(V::template look_up_pairs<Book::entries>(table.data(), odd)) {}

  /// From each index's low byte, and fields `stride` bits apart that start with its other bits.
  static Entries from_bytes(Words<V> low, Words<V> high = Words<V>{}, int stride = 0) {
    const uint32_t two_fields = (1U << 2 * stride) - 1;
    const Words<V> paired = (high & two_fields) | (high >> 2 * stride & two_fields) << 16;
    constexpr uint32_t high_bits = (Book::entries - 256) * 0x10001;
    return {(low & 0x00FF00FF) | (paired << 8 & high_bits),
            (low >> 8 & 0x00FF00FF) | (paired << (8 - stride) & high_bits)};
  }

  /// The numbers of the levels of four values, a byte each, counting quads through all four
  /// entries.
  Words<V> levels(int quad) const {
    constexpr int quads = Book::width / 4;
    const Words<V> pair = quad / quads % 2 == 0 ? even_ : odd_;
    const Words<V> spread = quad / quads < 2 ? (pair & 0xFFFF) | (pair << 12 & 0xFFFF0000)
                                             : pair >> 16 | (pair >> 4 & 0xFFFF0000);
    return spread >> (quad % quads * 2) & level_mask * each_byte;
  }

 private:
  static constexpr uint32_t level_mask = (1U << Book::level_bits) - 1;

  /// The book, with its bits where `levels` needs the fewest steps to reach them.
  alignas(cache_line_bytes) static constexpr auto table = [] {
    std::array<uint16_t, Book::entries> arranged{};
    for (size_t entry = 0; entry < Book::entries; ++entry) {
      for (size_t i = 0; i < Book::width; ++i) {
        const uint32_t level = book.packed[entry] >> (i * Book::level_bits) & level_mask;
        arranged[entry] |= level << (i % 2 * 8 + i / 2 % 2 * 4 + i / 4 * 2);
      }
    }
    return arranged;
  }();

  Words<V> even_;
  Words<V> odd_;
};

/// A book's levels, and from 8 on their negatives.
template <const auto& book>
inline constexpr auto signed_levels = [] {
  std::array<int, 16> values{};
  for (size_t i = 0; i < book.levels.size(); ++i) {
    values[i] = int{book.levels[i]};
    values[i + 8] = -book.levels[i];
  }
  return values;
}();

/// Byte `index` of each lane, in all four of its bytes.
template <class V>
CARAVAN_INLINE Words<V> repeat_byte(Words<V> word, int index) {
  Words<V> lane_starts{};
#pragma GCC unroll 16
  for (int lane = 0; lane < V::lanes; ++lane) lane_starts[lane] = lane % 4 * 4 * each_byte;
  return V::shuffle_bytes(word, lane_starts + index * each_byte);
}

/// The codes of quad `quad` of a group, from its levels and the group's 32 sign bits.
template <class V, const auto& book, class Codes>
CARAVAN_INLINE Words<V> signed_codes(Words<V> levels, Words<V> signs, int quad) {
  const auto own_bits = as<Octets<V>>(splat<Words<V>>(0x08040201U << (quad % 2 * 4)));
  const auto negative = (as<Octets<V>>(repeat_byte<V>(signs, quad / 2)) & own_bits) == own_bits;
  return table_codes<V, signed_levels<book>, Codes::zero>(levels |
                                                          (as<Words<V>>(negative) & 8 * each_byte));
}

/// Adds the eighth sign to each byte's seven: their parity is always even.
template <class V>
CARAVAN_INLINE Words<V> complete_signs(Words<V> sevens) {
  Words<V> parity = sevens ^ (sevens << 4);
  parity ^= parity << 2;
  parity ^= parity << 1;
  return sevens | (parity & 0x80 * each_byte);
}

/// From four runs of seven bits that lie end to end.
template <class V>
CARAVAN_INLINE Words<V> packed_signs(Words<V> word) {
  return complete_signs<V>((word & 0x7F) | (word << 1 & 0x7F00) | (word << 2 & 0x7F0000) |
                           (word << 3 & 0x7F000000));
}

/// scale · (2 · number + 1)
template <class V>
CARAVAN_INLINE Floats<V> odd_multiple(Floats<V> scale, Words<V> number) {
  return scale * to_floats<V>(number + number + 1);
}

/// Emits 32 values as two groups of 16.
template <class V>
CARAVAN_INLINE void emit_halves(const auto& emit, int run, const auto& quad_at,
                                Floats<V> first_scale, Floats<V> second_scale) {
  emit(2 * run, quad_at, first_scale, Floats<V>{});
  emit(
      2 * run + 1, [&](int quad) { return quad_at(4 + quad); }, second_scale, Floats<V>{});
}

template <class V, const auto& book, class Codes>
CARAVAN_INLINE auto signed_quads(Entries<V, book> entries, Words<V> signs) {
  return [=](int quad) { return signed_codes<V, book, Codes>(entries.levels(quad), signs, quad); };
}

/// The same for books with four values to an entry.
template <class V, const auto& book, class Codes>
CARAVAN_INLINE auto signed_quads(Entries<V, book> first, Entries<V, book> second, Words<V> signs) {
  return [=](int quad) {
    return signed_codes<V, book, Codes>((quad < 4 ? first : second).levels(quad % 4), signs, quad);
  };
}

struct Iq2Xxs : Format<WeightType::iq2_xxs, 256, Coding<127, 64, 32>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    const Floats<V> scale = block.half(0) * 0.125F;
    for (int run = 0; run < 8; ++run) {
      const auto entries = Entries<V, iq2_xxs_codebook>::from_bytes(block.word(2 * run));
      const Words<V> extras = block.word(2 * run + 1);
      emit(run, signed_quads<V, iq2_xxs_codebook, Codes>(entries, packed_signs<V>(extras)),
           odd_multiple<V>(scale, extras >> 28), Floats<V>{});
    }
  }
};

struct Iq2Xs : Format<WeightType::iq2_xs, 256, Coding<127, 64, 16>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    const Floats<V> scale = block.half(0) * 0.125F;
    for (int run = 0; run < 8; ++run) {
      // Each short is an index of nine bits, and seven signs.
      const Words<V> even = (block.word(2 * run) & 0xFFFF) | block.word(2 * run + 1) << 16;
      const Words<V> odd = block.word(2 * run) >> 16 | (block.word(2 * run + 1) & 0xFFFF0000);
      const Entries<V, iq2_xs_codebook> entries(even & 0x01FF01FF, odd & 0x01FF01FF);
      const Words<V> signs = complete_signs<V>((even >> 9 & 0x007F007F) | (odd >> 1 & 0x7F007F00));
      const Words<V> scales = block.entry(16, run, 8);
      emit_halves<V>(emit, run, signed_quads<V, iq2_xs_codebook, Codes>(entries, signs),
                     odd_multiple<V>(scale, scales & 15), odd_multiple<V>(scale, scales >> 4));
    }
  }
};

struct Iq2S : Format<WeightType::iq2_s, 256, Coding<127, 64, 16>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    const Floats<V> scale = block.half(0) * 0.125F;
    for (int run = 0; run < 8; ++run) {
      const auto entries =
          Entries<V, iq2_s_codebook>::from_bytes(block.word(run), block.entry(16, run, 8), 2);
      const Words<V> scales = block.entry(18, run, 8);
      emit_halves<V>(emit, run,
                     signed_quads<V, iq2_s_codebook, Codes>(entries, block.word(8 + run)),
                     odd_multiple<V>(scale, scales & 15), odd_multiple<V>(scale, scales >> 4));
    }
  }
};

struct Iq3Xxs : Format<WeightType::iq3_xxs, 256, Coding<127, 64, 32>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    const Floats<V> scale = block.half(0) * 0.25F;
    for (int run = 0; run < 8; ++run) {
      const auto entries = [&](int half) {
        return Entries<V, iq3_xxs_codebook>::from_bytes(block.word(2 * run + half));
      };
      const Words<V> extras = block.word(16 + run);
      emit(
          run,
          signed_quads<V, iq3_xxs_codebook, Codes>(entries(0), entries(1), packed_signs<V>(extras)),
          odd_multiple<V>(scale, extras >> 28), Floats<V>{});
    }
  }
};

struct Iq3S : Format<WeightType::iq3_s, 256, Coding<31, 16, 32>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    const Floats<V> scale = block.half(0);
    for (int run = 0; run < 8; ++run) {
      const auto entries = [&](int half) {
        return Entries<V, iq3_s_codebook>::from_bytes(block.word(2 * run + half),
                                                      block.entry(16, run, 8) >> 4 * half, 1);
      };
      emit(run,
           signed_quads<V, iq3_s_codebook, Codes>(entries(0), entries(1), block.word(18 + run)),
           odd_multiple<V>(scale, block.entry(26, run, 4)), Floats<V>{});
    }
  }
};

/// IQ1's values are −1, 0 or 1, give or take an eighth; in eighths, with 16 added, 8 · level + 8
/// ± 1. `lowered` is 1 in the lanes that take the eighth away.
template <class V>
CARAVAN_INLINE Words<V> ternary_codes(Words<V> levels, Words<V> lowered) {
  return (levels << 3) + repeat_byte<V>(9 - 2 * lowered, 0);
}

struct Iq1S : Format<WeightType::iq1_s, 256, Coding<31, 16, 32>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    const Floats<V> scale = block.half(0) * 0.125F;
    for (int run = 0; run < 8; ++run) {
      const Words<V> extras = block.entry(8, run, 16);
      const auto entries = Entries<V, iq1_codebook>::from_bytes(block.word(run), extras, 3);
      const auto quad_at = [&](int quad) {
        return ternary_codes<V>(entries.levels(quad), extras >> 15);
      };
      emit(run, quad_at, odd_multiple<V>(scale, extras >> 12 & 7), Floats<V>{});
    }
  }
};

struct Iq1M : Format<WeightType::iq1_m, 256, Coding<31, 16, 16>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    // The f16 scale is scattered over the top nibbles of the four shorts of group scales.
    const Words<V> first = block.word(12);
    const Words<V> second = block.word(13);
    const Floats<V> scale = widen_f16_bits<V>((first >> 12 & 0xF) | (first >> 24 & 0xF0) |
                                              (second >> 4 & 0xF00) | (second >> 16 & 0xF000)) *
                            0.125F;
    for (int run = 0; run < 8; ++run) {
      const Words<V> extras = block.entry(8, run, 16);
      const auto entries = Entries<V, iq1_codebook>::from_bytes(block.word(run), extras, 4);
      const auto quad_at = [&](int quad) {
        return ternary_codes<V>(entries.levels(quad), extras >> (3 + quad / 2 * 4) & 1);
      };
      const Words<V> scales = block.entry(12, run / 2, 16) >> (run % 2 * 6);
      emit_halves<V>(emit, run, quad_at, odd_multiple<V>(scale, scales & 7),
                     odd_multiple<V>(scale, scales >> 3 & 7));
    }
  }
};

}  // namespace caravan::vector
