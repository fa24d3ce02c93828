#include "node/held_weights.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace caravan {
namespace {

bool have_same_weights(const Program& a, const Program& b) {
  return std::ranges::equal(a.weights, b.weights, [&](const Weight& in_a, const Weight& in_b) {
    return in_a.name == in_b.name && in_a.type == in_b.type && in_a.columns == in_b.columns &&
           in_a.matrices == in_b.matrices && a[in_a.axis].length == b[in_b.axis].length;
  });
}

// Those that the node holds, as they lie in memory. The weights of a group take turns, block by
// block.
std::vector<std::vector<WeightId>> weights_in_place_order(const Arena& arena) {
  const Assignment& assignment = arena.assignment();
  const std::vector<WeightRegion>& regions = arena.layout().weights;
  std::vector<uint32_t> ids(regions.size());
  std::iota(ids.begin(), ids.end(), 0);
  std::ranges::sort(ids, {}, [&](uint32_t id) { return regions[id].offset; });
  std::vector<std::vector<WeightId>> groups;
  uint64_t first_turn_end = 0;
  for (const uint32_t id : ids) {
    if (assignment.held(assignment.program->weights[id]).empty()) continue;
    if (regions[id].offset >= first_turn_end) {
      groups.emplace_back();
      first_turn_end = regions[id].offset + regions[id].stride_bytes;
    }
    groups.back().push_back(WeightId{id});
  }
  return groups;
}

std::span<std::byte> arena_part(const Arena& arena, uint64_t begin, uint64_t end) {
  return {arena.data() + begin, arena.data() + end};
}

}  // namespace

Bytes HeldWeights::set_aside() {
  if (arena_ == nullptr || empty() || arena_->stream_file() != nullptr) drop();
  if (!store_) return {};
  const Layout& layout = arena_->layout();
  release_pages(arena_part(*arena_, layout.weight_bytes.count, layout.total().count));
  return resident_part(arena_part(*arena_, 0, layout.weight_bytes.count));
}

void HeldWeights::move_to(const Assignment& next,
                          FunctionRef<std::shared_ptr<WeightStore>()> make_store) {
  // With streaming, a row that stays with the node need not stay in its memory.
  const bool may_keep = arena_ != nullptr && !arena_->assignment().weight_memory &&
                        !next.weight_memory && have_same_weights(grid_->program(), *next.program);
  if (!may_keep || compact_for(next) == 0) drop();
  if (!store_) return adopt(make_store());
  std::shared_ptr<WeightStore> fresh;
  try {
    fresh = make_store();
  } catch (const Error& error) {
    drop();
    // A limit on the address space counts both arenas in full.
    if (error.kind() != ErrorKind::does_not_fit) throw;
    return adopt(make_store());
  }
  spread_into(*fresh);
  for (uint32_t piece = 0; piece < present_.size(); ++piece) {
    if (present_[piece] != 0) present_[piece] &= blocks_held(next, (*grid_)[piece]);
  }
  adopt(std::move(fresh));
}

void HeldWeights::adopt(std::shared_ptr<WeightStore> store) {
  grid_.emplace(*store->assignment().program);
  present_.resize(grid_->size());
  arena_ = dynamic_cast<Arena*>(store.get());
  store_ = std::move(store);
}

void HeldWeights::drop() {
  present_.clear();
  grid_.reset();
  arena_ = nullptr;
  store_.reset();
}

void HeldWeights::for_each_kept(const Assignment& next,
                                FunctionRef<void(const Piece& block)> visit) const {
  for (const std::vector<WeightId>& group : weights_in_place_order(*arena_)) {
    const Weight& first = grid_->program()[group.front()];
    const Range before = arena_->assignment().held(first);
    const Range after = next.held((*next.program)[group.front()]);
    const Range both{std::max(before.begin, after.begin), std::min(before.end, after.end)};
    for (uint32_t matrix = 0; matrix < first.matrices; ++matrix) {
      for (uint32_t block = both.begin; block < both.end; ++block) {
        for (const WeightId id : group) {
          const auto [piece, bit] = grid_->locate(id, matrix, block);
          if ((present_[piece] & bit) == 0) continue;
          visit({.weight = id,
                 .matrix = matrix,
                 .blocks = {block, block + 1},
                 .size = {held_block_bytes(grid_->program()[id])}});
        }
      }
    }
  }
}

// Freeing the lost rows where they lie would not do: small shares leave no whole pages.
uint64_t HeldWeights::compact_for(const Assignment& next) {
  const Layout& layout = arena_->layout();
  uint64_t end = 0;
  for_each_kept(next, [&](const Piece& block) {
    const uint64_t offset =
        weight_offset(arena_->assignment(), layout, block.weight, block.matrix, block.blocks.begin);
    ensure(offset >= end, "weights are visited in the order in which they lie");
    if (offset != end)
      std::memmove(arena_->data() + end, arena_->data() + offset, block.size.count);
    end += block.size.count;
  });
  release_pages(arena_part(*arena_, end, layout.total().count));
  return end;
}

void HeldWeights::spread_into(WeightStore& next) {
  constexpr uint64_t freed_at_once = mebibytes(2).count;
  uint64_t moved = 0;
  uint64_t freed = 0;
  for_each_kept(next.assignment(), [&](const Piece& block) {
    next.write_packed(block, arena_->data() + moved);
    moved += block.size.count;
    for (; freed + freed_at_once <= moved; freed += freed_at_once) {
      release_pages(arena_part(*arena_, freed, freed + freed_at_once));
    }
  });
}

bool HeldWeights::empty() const {
  return std::ranges::all_of(present_, [](BlockSet blocks) { return blocks == 0; });
}

void HeldWeights::forget() { std::ranges::fill(present_, 0); }

BlockSet HeldWeights::missing(uint32_t piece) const {
  return blocks_held(store_->assignment(), (*grid_)[piece]) & ~present_[piece];
}

void HeldWeights::load(uint32_t piece, BlockSet blocks, std::span<std::byte> stored) {
  const Piece whole = (*grid_)[piece];
  for_each_run(blocks, [&](Range run) {
    store_->load(grid_->part(whole, run), grid_->stored_part(whole, run, stored));
  });
  present_[piece] |= blocks;
}

void HeldWeights::load_packed(uint32_t piece, BlockSet blocks, std::span<const std::byte> packed) {
  const Piece whole = (*grid_)[piece];
  const uint64_t block_bytes = held_block_bytes(grid_->program()[whole.weight]);
  for_each_run(blocks, [&](Range run) {
    store_->write_packed(grid_->part(whole, run), &packed[run.begin * block_bytes]);
  });
  present_[piece] |= blocks;
}

}  // namespace caravan
