#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "quant/weight_type.h"

// Matrices are held as tiles of 32 rows, interleaved so that each vector lane works on one row and
// a thread reads one sequential stream. The layout is the same on every processor.

namespace caravan {

/// The unit of everything: a tile's rows, an activation block's values, a share's granularity.
inline constexpr uint32_t block_size = 32;
inline constexpr uint32_t cache_line_bytes = 64;

/// A quantized tile is its blocks in column order. Each block holds its small fields (scales, as a
/// rule), one array of 32 per field, and then the rest as 32-bit words: every word of rows 0 to 15,
/// a cache line each, and then every word of rows 16 to 31. No bit is added.
///
/// A float tile holds the 32 values of each column in turn.
struct BlockShape {
  uint32_t field_bytes = 0;
  uint32_t field_count = 0;
  uint32_t word_count = 0;
  bool fields_last = false;  ///< In the file's block.
  /// Word 0 has a fifth bit for each value. Bit 4q + b moves to 8b + q, next to its value's byte.
  bool spreads_fifth_bits = false;

  constexpr uint32_t small_bytes() const { return field_bytes * field_count; }
  constexpr uint32_t tile_bytes() const { return block_size * (small_bytes() + 4 * word_count); }
};

inline constexpr uint32_t rows_per_line = cache_line_bytes / 4;

/// Where `row`'s first word lies in a tile's block. Its next word is a cache line further.
constexpr uint32_t first_word_offset(BlockShape shape, uint32_t row) {
  return block_size * shape.small_bytes() +
         row / rows_per_line * shape.word_count * cache_line_bytes + row % rows_per_line * 4;
}

constexpr BlockShape block_shape(WeightType type) {
  using enum WeightType;
  switch (type) {
    case f32: return {4, 1, 0};
    case f16:
    case bf16: return {2, 1, 0};
    case q4_0:
    case iq4_nl: return {2, 1, 4};
    case q4_1:
    case q4_z32: return {2, 2, 4};
    case q4_z128: return {2, 2, 16};
    case q4_f32: return {4, 1, 4};
    case q5_0: return {2, 1, 5, false, true};
    case q5_1: return {2, 2, 5, false, true};
    case q8_0: return {2, 1, 8};
    case q2_k: return {2, 2, 20, true};
    case q3_k: return {2, 1, 27, true};
    case q4_k: return {2, 2, 35};
    case q5_k: return {2, 2, 43};
    case q6_k: return {2, 1, 52, true};
    case iq4_xs: return {2, 2, 33};
    case mxfp4: return {1, 1, 4};
    case tq1_0: return {2, 1, 13, true};
    case tq2_0: return {2, 1, 16, true};
    case iq1_s: return {2, 1, 12};
    case iq1_m: return {0, 0, 14};
    case iq2_xxs: return {2, 1, 16};
    case iq2_xs: return {2, 1, 18};
    case iq2_s: return {2, 1, 20};
    case iq3_xxs: return {2, 1, 24};
    case iq3_s: return {2, 1, 27};
  }
  return {};
}

/// Float types have their columns padded with zeros to whole blocks.
uint64_t tile_bytes(WeightType type, uint32_t columns);

/// Packs up to 32 whole `rows`, as a file stores them. Missing rows become zeros.
void pack_tile(WeightType type, uint32_t columns, std::span<const std::byte> rows, std::byte* tile);

/// The inverse, for block `block` of one row.
void extract_block(WeightType type, const std::byte* tile, uint32_t row, uint32_t block,
                   std::byte* stored);

}  // namespace caravan
