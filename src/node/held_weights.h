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
  /// those take, which a new plan may count as free. Weights on a GPU are freed too.
  Bytes set_aside();

  /// Goes over to a new plan. It frees the weights that the node loses, has `make_store` take the
  /// new plan's memory, and moves the others there while it frees their old place. So it never
  /// holds more than the larger of the two plans.
  void move_to(const Assignment& next, FunctionRef<std::shared_ptr<WeightStore>()> make_store);

  /// The rest is for after `move_to`.
  WeightStore& store() const { return *store_; }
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
  void adopt(std::shared_ptr<WeightStore> store);
  void drop();
  uint64_t compact_for(const Assignment& next);
  void spread_into(WeightStore& next);
  void for_each_kept(const Assignment& next, FunctionRef<void(const Piece& block)> visit) const;

  std::shared_ptr<WeightStore> store_;
  Arena* arena_ = nullptr;  ///< The same, if it is in this process's memory.
  std::optional<PieceGrid> grid_;
  std::vector<BlockSet> present_;  ///< For each piece of the grid.
};

}  // namespace caravan
