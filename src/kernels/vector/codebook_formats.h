#pragma once

#include <array>

#include "kernels/vector/k_formats.h"
#include "quant/codebooks.h"

// Formats whose codes are indexes into a table of short vectors.

namespace caravan::vector {

/// Entries as words with a level's number in each nibble: the low nibbles hold the first four
/// values, and the high ones any others.
template <class V, const auto& book>
CARAVAN_INLINE Words<V> look_up_entries(Words<V> indices) {
  using Book = std::remove_cvref_t<decltype(book)>;
  alignas(cache_line_bytes) static constexpr auto table = [] {
    std::array<uint32_t, Book::entries> words{};
    for (size_t entry = 0; entry < Book::entries; ++entry) {
      for (size_t i = 0; i < Book::width; ++i) {
        const uint32_t level =
            book.packed[entry] >> (i * Book::level_bits) & (book.levels.size() - 1);
        words[entry] |= level << (i % 4 * 8 + i / 4 * 4);
      }
    }
    return words;
  }();
  return V::template look_up_words<Book::entries>(table.data(), indices);
}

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

/// Quads of the formats with eight values to an entry. Quads come in order, so each look-up serves
/// two of them.
template <class V, const auto& book, class Codes>
CARAVAN_INLINE auto eight_value_quads(Words<V> signs, const auto& index_at) {
  return [=, entry = Words<V>{}](int quad) mutable {
    if (quad % 2 == 0) entry = look_up_entries<V, book>(index_at(quad / 2));
    return signed_codes<V, book, Codes>(entry >> (quad % 2 * 4) & 15 * each_byte, signs, quad);
  };
}

struct Iq2Xxs : Format<WeightType::iq2_xxs, 256, Coding<127, 64, 32>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    const Floats<V> scale = block.half(0) * 0.125F;
    for (int group = 0; group < 8; ++group) {
      const Words<V> extras = block.word(2 * group + 1);
      const auto index_at = [&](int i) { return block.entry(2 * group, i, 8); };
      emit(group, eight_value_quads<V, iq2_xxs_codebook, Codes>(packed_signs<V>(extras), index_at),
           odd_multiple<V>(scale, extras >> 28), Floats<V>{});
    }
  }
};

struct Iq2Xs : Format<WeightType::iq2_xs, 256, Coding<127, 64, 16>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    const Floats<V> scale = block.half(0) * 0.125F;
    for (int group = 0; group < 16; ++group) {
      const Words<V> word = block.word(group);
      const Words<V> signs = complete_signs<V>((word >> 9 & 0x7F) | (word >> 17 & 0x7F00));
      const auto index_at = [&](int i) { return word >> (16 * i) & 511; };
      emit(group, eight_value_quads<V, iq2_xs_codebook, Codes>(signs, index_at),
           odd_multiple<V>(scale, block.entry(16, group, 4)), Floats<V>{});
    }
  }
};

struct Iq2S : Format<WeightType::iq2_s, 256, Coding<127, 64, 16>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    const Floats<V> scale = block.half(0) * 0.125F;
    for (int group = 0; group < 16; ++group) {
      const Words<V> low = block.entry(0, group, 16);
      const Words<V> high = block.entry(16, group, 4);
      const auto index_at = [&](int i) {
        return (low >> (8 * i) & 0xFF) | (high << (8 - 2 * i) & 0x300);
      };
      emit(group, eight_value_quads<V, iq2_s_codebook, Codes>(block.entry(8, group, 16), index_at),
           odd_multiple<V>(scale, block.entry(18, group, 4)), Floats<V>{});
    }
  }
};

struct Iq3Xxs : Format<WeightType::iq3_xxs, 256, Coding<127, 64, 32>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    const Floats<V> scale = block.half(0) * 0.25F;
    for (int group = 0; group < 8; ++group) {
      const Words<V> extras = block.word(16 + group);
      const Words<V> signs = packed_signs<V>(extras);
      const auto quad_at = [&](int quad) {
        const Words<V> levels =
            look_up_entries<V, iq3_xxs_codebook>(block.entry(2 * group, quad, 8));
        return signed_codes<V, iq3_xxs_codebook, Codes>(levels, signs, quad);
      };
      emit(group, quad_at, odd_multiple<V>(scale, extras >> 28), Floats<V>{});
    }
  }
};

struct Iq3S : Format<WeightType::iq3_s, 256, Coding<31, 16, 32>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    const Floats<V> scale = block.half(0);
    for (int group = 0; group < 8; ++group) {
      const Words<V> high = block.entry(16, group, 8);
      const auto quad_at = [&](int quad) {
        const Words<V> index = block.entry(2 * group, quad, 8) | (high << (8 - quad) & 0x100);
        return signed_codes<V, iq3_s_codebook, Codes>(look_up_entries<V, iq3_s_codebook>(index),
                                                      block.word(18 + group), quad);
      };
      emit(group, quad_at, odd_multiple<V>(scale, block.entry(26, group, 4)), Floats<V>{});
    }
  }
};

/// IQ1's values are −1, 0 or 1, give or take an eighth; in eighths, with 16 added, 8 · level + 8
/// ± 1. `lowered_at(i)` is 1 in the lanes where entry i takes the eighth away.
template <class V>
CARAVAN_INLINE auto ternary_quads(const auto& index_at, const auto& lowered_at) {
  return [=, entry = Words<V>{}](int quad) mutable {
    if (quad % 2 == 0) entry = look_up_entries<V, iq1_codebook>(index_at(quad / 2));
    const Words<V> offset = repeat_byte<V>(9 - 2 * lowered_at(quad / 2), 0);
    return ((quad % 2 == 0 ? entry << 3 : entry >> 1) & 24 * each_byte) + offset;
  };
}

struct Iq1S : Format<WeightType::iq1_s, 256, Coding<31, 16, 32>> {
  template <class V>
  static void unpack(BlockReader<V, type> block, const auto& emit) {
    const Floats<V> scale = block.half(0) * 0.125F;
    for (int group = 0; group < 8; ++group) {
      const Words<V> extras = block.entry(8, group, 16);
      const auto index_at = [&](int i) {
        return block.entry(group, i, 8) | (extras >> (3 * i) & 7) << 8;
      };
      emit(group, ternary_quads<V>(index_at, [&](int /*i*/) { return extras >> 15; }),
           odd_multiple<V>(scale, extras >> 12 & 7), Floats<V>{});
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
    for (int group = 0; group < 16; ++group) {
      const Words<V> low = block.entry(0, group, 16);
      const Words<V> extras = block.entry(8, group, 8);
      const auto index_at = [&](int i) {
        return (low >> (8 * i) & 0xFF) | (extras << (8 - 4 * i) & 0x700);
      };
      const auto lowered_at = [&](int i) { return extras >> (3 + 4 * i) & 1; };
      emit(group, ternary_quads<V>(index_at, lowered_at),
           odd_multiple<V>(scale, block.entry(12, group / 4, 16) >> (group % 4 * 3) & 7),
           Floats<V>{});
    }
  }
};

}  // namespace caravan::vector
