#include "kernels/tile.h"

#include <array>
#include <cstring>
#include <utility>

#include "base/checked.h"

namespace caravan {
namespace {

uint32_t spread_fifth_bits(uint32_t bits) {
  uint32_t spread = 0;
  for (uint32_t quad = 0; quad < 8; ++quad) {
    spread |= ((bits >> (4 * quad) & 15) * 0x00204081 & 0x01010101) << quad;
  }
  return spread;
}

uint32_t collect_fifth_bits(uint32_t spread) {
  uint32_t bits = 0;
  for (uint32_t i = 0; i < 32; ++i) bits |= (spread >> (i % 4 * 8 + i / 4) & 1) << i;
  return bits;
}

void rewrite_word(std::byte* at, uint32_t (*change)(uint32_t)) {
  uint32_t word = 0;
  std::memcpy(&word, at, 4);
  word = change(word);
  std::memcpy(at, &word, 4);
}

// Calls `copy(offset in the file's block, offset in the tile's block, size)` for each piece of a
// row.
template <class Copy>
[[gnu::always_inline]] inline void for_each_piece(BlockShape shape, uint32_t row,
                                                  const Copy& copy) {
  const uint32_t fields_start = shape.fields_last ? 4 * shape.word_count : 0;
  const uint32_t words_start = shape.fields_last ? 0 : shape.small_bytes();
  for (uint32_t field = 0; field < shape.field_count; ++field) {
    copy(fields_start + field * shape.field_bytes, (field * block_size + row) * shape.field_bytes,
         shape.field_bytes);
  }
#pragma GCC unroll 8
  for (uint32_t word = 0; word < shape.word_count; ++word) {
    copy(words_start + 4 * word, first_word_offset(shape, row) + word * cache_line_bytes, 4);
  }
}

// One copy per type, so that sizes are constants: this loop sets the loading speed.
template <WeightType type>
void pack_blocks(const std::byte* rows, uint32_t row_count, uint32_t block_count, std::byte* tile) {
  static constexpr BlockShape shape = block_shape(type);
  constexpr size_t stored_size = shape.tile_bytes() / block_size;
  for (uint32_t block = 0; block < block_count; ++block, tile += shape.tile_bytes()) {
    const std::byte* stored = rows + block * stored_size;
    for (uint32_t row = 0; row < row_count; ++row, stored += block_count * stored_size) {
      for_each_piece(shape, row, [&](uint32_t in_file, uint32_t in_tile, uint32_t size) {
        std::memcpy(tile + in_tile, stored + in_file, size);
      });
      if (shape.spreads_fifth_bits) {
        rewrite_word(tile + first_word_offset(shape, row), spread_fifth_bits);
      }
    }
  }
}

template <size_t... types>
constexpr auto list_packers(std::index_sequence<types...> /*all*/) {
  return std::array{&pack_blocks<static_cast<WeightType>(types)>...};
}

}  // namespace

uint64_t tile_bytes(WeightType type, uint32_t columns) {
  return block_size * stored_bytes(type, round_up(columns, block_size));
}

void pack_tile(WeightType type, uint32_t columns, std::span<const std::byte> rows,
               std::byte* tile) {
  static constexpr auto packers = list_packers(std::make_index_sequence<weight_type_count>());
  const auto row_count = static_cast<uint32_t>(rows.size() / stored_bytes(type, columns));
  if (row_count < block_size || columns % block_size != 0) {
    std::memset(tile, 0, tile_bytes(type, columns));
  }
  packers.at(static_cast<size_t>(type))(rows.data(), row_count, columns / info(type).block_values,
                                        tile);
}

void extract_block(WeightType type, const std::byte* tile, uint32_t row, uint32_t block,
                   std::byte* stored) {
  const BlockShape shape = block_shape(type);
  tile += size_t{block} * shape.tile_bytes();
  for_each_piece(shape, row, [&](uint32_t in_file, uint32_t in_tile, uint32_t size) {
    std::memcpy(stored + in_file, tile + in_tile, size);
  });
  if (shape.spreads_fifth_bits) rewrite_word(stored + shape.small_bytes(), collect_fifth_bits);
}

}  // namespace caravan
