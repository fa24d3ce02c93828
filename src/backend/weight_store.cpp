#include "backend/weight_store.h"

#include <algorithm>
#include <vector>

#include "program/layout.h"

namespace caravan {

void WeightStore::load(const Piece& piece, std::span<const std::byte> stored) {
  const Weight& weight = (*assignment().program)[piece.weight];
  std::vector<std::byte> packed;
  if (weight.is_vector()) {
    packed.assign(stored.begin(), stored.end());
    packed.resize(held_block_bytes(weight) * piece.blocks.size());
    return write_packed(piece, packed.data());
  }
  const uint64_t stored_tile = block_size * stored_bytes(weight.type, weight.columns);
  for (uint32_t block = piece.blocks.begin; !stored.empty(); ++block) {
    const auto rows = stored.first(std::min<uint64_t>(stored.size(), stored_tile));
    if (std::byte* const place = block_in_memory(piece, block)) {
      pack_tile(weight.type, weight.columns, rows, place);
    } else {
      packed.resize(held_block_bytes(weight));
      pack_tile(weight.type, weight.columns, rows, packed.data());
      write_packed({.weight = piece.weight, .matrix = piece.matrix, .blocks = {block, block + 1}},
                   packed.data());
    }
    stored = stored.subspan(rows.size());
  }
}

}  // namespace caravan
