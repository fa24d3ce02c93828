#pragma once

#include <vector>

#include "program/assignment.h"

namespace caravan {

/// What is loaded at a time: some blocks of rows of one matrix, as its file stores them, or some
/// blocks of a vector, as floats.
struct Piece {
  WeightId weight;
  uint32_t matrix;
  Range blocks;
  Range rows;  ///< The same without the padding of a ragged end. For a vector, its values.
  Bytes size;
};

/// The node's part of one weight: what it holds of each piece of the `PieceGrid`.
std::vector<Piece> pieces_of(const Assignment& assignment, WeightId id);

/// No piece of this Program is larger.
Bytes largest_piece(const Program& program);

}  // namespace caravan
