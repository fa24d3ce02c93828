#include "program/pieces.h"

#include <algorithm>

#include "program/layout.h"
#include "program/piece_grid.h"

namespace caravan {
namespace {

// Small enough to stay in a core's cache between being read and being packed, and large enough for
// formats that store matrices transposed, where a piece costs a read for each column.
constexpr Bytes usual_piece = kibibytes(512);

// Some terabytes of weights. Nodes keep a few words for each piece.
constexpr uint64_t max_pieces = 1 << 23;

uint32_t blocks_per_piece(const Weight& weight) {
  return std::clamp<uint64_t>(usual_piece.count / held_block_bytes(weight), 1, max_piece_blocks);
}

Piece piece_at(const Program& program, WeightId id, uint32_t matrix, Range blocks) {
  const Weight& weight = program[id];
  const Range rows{blocks.begin * block_size,
                   std::min(blocks.end * block_size, program[weight.axis].length)};
  const uint64_t row_bytes =
      weight.is_vector() ? sizeof(float) : stored_bytes(weight.type, weight.columns);
  return {id, matrix, blocks, rows, {rows.size() * row_bytes}};
}

}  // namespace

std::vector<Piece> pieces_of(const Assignment& assignment, WeightId id) {
  const Weight& weight = (*assignment.program)[id];
  const uint32_t step = blocks_per_piece(weight);
  const Range held = assignment.held(weight);
  std::vector<Piece> pieces;
  for (uint32_t matrix = 0; matrix < weight.matrices; ++matrix) {
    for (uint32_t begin = held.begin; begin < held.end; begin = pieces.back().blocks.end) {
      const Range blocks{begin, std::min(round_up(begin + 1, step), held.end)};
      pieces.push_back(piece_at(*assignment.program, id, matrix, blocks));
    }
  }
  return pieces;
}

Bytes largest_piece(const Program& program) {
  Bytes largest = usual_piece;
  for (const Weight& weight : program.weights)
    largest = std::max(largest, {held_block_bytes(weight)});
  return largest;
}

PieceGrid::PieceGrid(const Program& program) : program_(program), starts_{0} {
  for (const Weight& weight : program.weights) {
    steps_.push_back(blocks_per_piece(weight));
    const uint64_t end =
        starts_.back() +
        uint64_t{weight.matrices} * ceil_div(program[weight.axis].blocks(), steps_.back());
    if (end > max_pieces) {
      fail("the model's weights make more than {} pieces, the limit. Use a smaller model.",
           max_pieces);
    }
    starts_.push_back(end);
  }
}

Piece PieceGrid::operator[](uint32_t index) const {
  const size_t id = std::ranges::upper_bound(starts_, index) - starts_.begin() - 1;
  const uint32_t blocks = program_[program_.weights[id].axis].blocks();
  const uint32_t per_matrix = ceil_div(blocks, steps_[id]);
  const uint32_t within = index - starts_[id];
  const uint32_t begin = within % per_matrix * steps_[id];
  return piece_at(program_, static_cast<WeightId>(id), within / per_matrix,
                  {begin, std::min(begin + steps_[id], blocks)});
}

std::pair<uint32_t, BlockSet> PieceGrid::locate(WeightId id, uint32_t matrix,
                                                uint32_t block) const {
  const uint32_t step = steps_[static_cast<size_t>(id)];
  const uint32_t per_matrix = ceil_div(program_[program_[id].axis].blocks(), step);
  return {starts_[static_cast<size_t>(id)] + matrix * per_matrix + block / step,
          BlockSet{1} << block % step};
}

std::vector<uint32_t> PieceGrid::pieces_held(const Assignment& assignment) const {
  std::vector<uint32_t> indices;
  for (uint32_t id = 0; id < program_.weights.size(); ++id) {
    for (const Piece& piece : pieces_of(assignment, WeightId{id})) {
      indices.push_back(locate(piece.weight, piece.matrix, piece.blocks.begin).first);
    }
  }
  return indices;
}

Piece PieceGrid::part(const Piece& piece, Range blocks) const {
  return piece_at(program_, piece.weight, piece.matrix,
                  {piece.blocks.begin + blocks.begin, piece.blocks.begin + blocks.end});
}

std::span<std::byte> PieceGrid::stored_part(const Piece& piece, Range blocks,
                                            std::span<std::byte> stored) const {
  return stored.subspan(part(piece, {0, blocks.begin}).size.count, part(piece, blocks).size.count);
}

Bytes PieceGrid::size_of(const Piece& piece, BlockSet blocks) const {
  Bytes size;
  for_each_run(blocks, [&](Range run) { size += part(piece, run).size; });
  return size;
}

BlockSet blocks_held(const Assignment& assignment, const Piece& piece) {
  const Range held = assignment.held((*assignment.program)[piece.weight]);
  const auto within = [&](uint32_t block) {
    return std::clamp(block, piece.blocks.begin, piece.blocks.end) - piece.blocks.begin;
  };
  return block_set({within(held.begin), within(held.end)});
}

}  // namespace caravan
