#include "program/pieces.h"

#include <algorithm>

#include "program/layout.h"

namespace caravan {
namespace {

// Small enough to stay in a core's cache between being read and being packed, and large enough for
// formats that store matrices transposed, where a piece costs a read for each column.
constexpr Bytes usual_piece = kibibytes(512);

}  // namespace

std::vector<Piece> pieces_of(const Assignment& assignment, WeightId id) {
  const Weight& weight = (*assignment.program)[id];
  const uint32_t length = (*assignment.program)[weight.axis].length;
  const uint64_t row_bytes = stored_bytes(weight.type, std::max(weight.columns, 1U));
  const uint32_t step = std::max<uint64_t>(1, usual_piece.count / held_block_bytes(weight));
  const Range held = assignment.held(weight);
  std::vector<Piece> pieces;
  for (uint32_t matrix = 0; matrix < weight.matrices; ++matrix) {
    for (uint32_t begin = held.begin; begin < held.end; begin += step) {
      const Range blocks{begin, std::min(begin + step, held.end)};
      const Range rows{begin * block_size, std::min(blocks.end * block_size, length)};
      pieces.push_back({id, matrix, blocks, rows, {rows.size() * row_bytes}});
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

}  // namespace caravan
