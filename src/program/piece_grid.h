#pragma once

#include <bit>
#include <vector>

#include "program/pieces.h"

namespace caravan {

/// Some blocks of a piece of the grid, its first in the lowest bit.
using BlockSet = uint64_t;
inline constexpr uint32_t max_piece_blocks = 64;

constexpr BlockSet block_set(Range blocks) {
  return blocks.empty() ? 0 : ~BlockSet{0} >> (max_piece_blocks - blocks.size()) << blocks.begin;
}

/// From the first of the blocks to the last.
constexpr Range extent_of(BlockSet blocks) {
  if (blocks == 0) return {};
  return {static_cast<uint32_t>(std::countr_zero(blocks)),
          max_piece_blocks - std::countl_zero(blocks)};
}

/// Calls `visit(Range)` for each run of neighbouring blocks.
template <class Visit>
void for_each_run(BlockSet blocks, const Visit& visit) {
  while (blocks != 0) {
    const uint32_t begin = std::countr_zero(blocks);
    const Range run{begin, begin + std::countr_one(blocks >> begin)};
    visit(run);
    blocks &= ~block_set(run);
  }
}

/// All of a Program's weights, cut into numbered pieces of at most 512 KiB, or else of one block of
/// rows. The cuts depend on each weight's shape alone, so every plan meets the same pieces.
class PieceGrid {
 public:
  /// Fails if the weights are beyond any real model's. The Program must outlive it.
  explicit PieceGrid(const Program& program);

  const Program& program() const { return program_; }
  uint32_t size() const { return starts_.back(); }
  Piece operator[](uint32_t index) const;

  /// The piece in which a block of a matrix lies, and the block as a set.
  std::pair<uint32_t, BlockSet> locate(WeightId id, uint32_t matrix, uint32_t block) const;
  /// Those of which the node holds anything, in order.
  std::vector<uint32_t> pieces_held(const Assignment& assignment) const;

  /// Some blocks of a piece, counted from its first.
  Piece part(const Piece& piece, Range blocks) const;
  /// Where they lie among the piece's stored bytes.
  std::span<std::byte> stored_part(const Piece& piece, Range blocks,
                                   std::span<std::byte> stored) const;
  Bytes size_of(const Piece& piece, BlockSet blocks) const;

 private:
  const Program& program_;
  std::vector<uint32_t> starts_;  ///< Each weight's first piece, and then the end.
  std::vector<uint32_t> steps_;   ///< Each weight's blocks in a piece.
};

/// The blocks of a piece of the grid that a node holds.
BlockSet blocks_held(const Assignment& assignment, const Piece& piece);

}  // namespace caravan
