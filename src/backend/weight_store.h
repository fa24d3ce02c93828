#pragma once

#include <span>

#include "program/assignment.h"
#include "program/pieces.h"

namespace caravan {

/// The ways in and out for a node's weights. Several threads may move different pieces at once.
class WeightStore {
 public:
  virtual ~WeightStore() = default;

  virtual const Assignment& assignment() const = 0;
  /// Packs rows that are as their file stores them.
  void load(const Piece& piece, std::span<const std::byte> stored);
  /// `packed` is the piece's blocks end to end, each of `held_block_bytes`.
  virtual void write_packed(const Piece& piece, const std::byte* packed) = 0;
  virtual void read_packed(const Piece& piece, std::byte* packed) const = 0;

 private:
  /// Where a block lies, if the processor can write there. That spares `load` a copy.
  virtual std::byte* block_in_memory(const Piece& /*piece*/, uint32_t /*block*/) const {
    return nullptr;
  }
};

}  // namespace caravan
