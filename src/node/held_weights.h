#pragma once

#include <optional>

#include "backend/arena.h"
#include "base/function_ref.h"
#include "program/piece_grid.h"

namespace caravan {

/// The weights that are in a node's memory, from one plan of a job to the next. A plan whose
/// loading was cut short leaves what it got.
class HeldWeights {
 public:
  /// For when the last plan's Node is gone: frees all of its memory but the weights. Returns what
  /// those take, which a new plan may count as free.
  Bytes set_aside();

  /// Goes over to a new plan. It frees the weights that the node loses, has `make_arena` take the
  /// new plan's memory, and moves the others there while it frees their old place. So it never
  /// holds more than the larger of the two plans.
  void move_to(const Assignment& next, FunctionRef<std::shared_ptr<Arena>()> make_arena);

  /// The rest is for after `move_to`.
  Arena& arena() const { return *arena_; }
  const PieceGrid& grid() const { return *grid_; }
  bool empty() const;
  /// Takes all for missing, as they may be another model's.
  void forget();

  /// Threads may ask about and load different pieces at once.
  BlockSet missing(uint32_t piece) const;
  /// `stored` and `packed` have room for the whole piece, and these blocks in their places.
  void load(uint32_t piece, BlockSet blocks, std::span<std::byte> stored);
  void load_packed(uint32_t piece, BlockSet blocks, std::span<const std::byte> packed);

 private:
  void adopt(std::shared_ptr<Arena> arena);
  void drop();
  uint64_t compact_for(const Assignment& next);
  void spread_into(Arena& next);
  void for_each_kept(const Assignment& next, FunctionRef<void(const Piece& block)> visit) const;

  std::shared_ptr<Arena> arena_;
  std::optional<PieceGrid> grid_;
  std::vector<BlockSet> present_;  ///< For each piece of the grid.
};

}  // namespace caravan
