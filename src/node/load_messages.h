#pragma once

#include <optional>

#include "formats/origin.h"
#include "node/piece_hash.h"
#include "program/piece_grid.h"

// What the coordinator and each other node say after the Assignment:
//
//   coordinator: LoadTerms                  node: whether hashes are any use to it
//   Then, until all pieces of which the node holds anything are named:
//   coordinator: the next pieces' hashes, as far as it knows them
//                                           node: the blocks of each that it found nowhere
//   Then, for each piece with such blocks, in any order and overlapping:
//   coordinator: a PieceNotice with an offer, if the hash is news to the node
//                                           node: the blocks that it still lacks
//   coordinator: a PieceNotice of delivery if it lacks any, and each run of them as stored
//                                           node: at the very end, that it is ready

namespace caravan {

struct LoadTerms {
  uint64_t model =
      0;  ///< Weights that a node holds from an earlier plan count if this is the same.
  std::optional<Origin> origin;
  CARAVAN_FIELDS(model, origin)
};

/// Sent as it lies in memory.
struct PieceNotice {
  enum class Kind : uint32_t { offer, delivery };

  Kind kind;
  uint32_t piece;
  ContentHash hash;
};
static_assert(sizeof(PieceNotice) == 24);

template <class Value>
std::span<std::byte> bytes_in_place(Value& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

}  // namespace caravan
