#pragma once

#include <span>
#include <vector>

#include "program/step.h"
#include "sched/page_pool.h"

namespace caravan {

/// The coordinator's map of the nodes' caches: which pages hold which sequence's keys and values.
///
/// A *trail* is some tokens and the pages in which they were computed. A resident trail holds the
/// pages that it still sees. Any other, pre-empted or ended, only remembers its pages, which serve
/// it or a trail with the same prefix for as long as nobody has taken them. Prefixes are compared
/// token by token, so there is no hash to collide. Whole pages are shared; a part of one is copied.
///
/// Nodes run Steps in order, so a page that one Step frees may be written by the next.
class PagedCache {
 public:
  /// With an empty trail for each of the sequences, which are its indexes.
  PagedCache(const Capacity& capacity, std::span<const uint32_t> windows);

  /// From now on trails share their prefixes, and some that have ended are remembered.
  void reuse_prefixes();
  /// What it allocates at most.
  static Bytes memory(const Capacity& capacity, size_t window_count, bool reuses_prefixes);

  std::span<const TokenId> tokens(uint32_t index) const { return trails_[index].tokens; }
  uint32_t computed(uint32_t index) const { return trails_[index].computed; }
  bool resident(uint32_t index) const { return trails_[index].resident; }

  void append(uint32_t index, std::span<const TokenId> tokens);
  /// It may cease to be resident.
  void truncate(uint32_t index, uint32_t length);
  /// Leaves the trail empty.
  void end(uint32_t index);
  /// The nodes have lost all pages.
  void clear();
  /// The same, and their swap files for good.
  void clear_and_stop_swapping();

  enum class Admission { admitted, no_room, better_later };
  /// Makes a trail resident, with as many as it can of its first `reusable` tokens computed. There
  /// must be room for all tokens of all resident trails. It is better later if a resident trail is
  /// about to compute its prefix. Call it before any `extend` for the same Step.
  Admission admit(uint32_t index, uint32_t reusable, std::vector<PageMove>& moves);
  /// Frees a resident trail's pages. True if there was room to swap them out.
  bool evict(uint32_t index, std::vector<PageMove>& moves);

  /// Frees what a resident trail sees no more, and says how far the free pages would take it.
  uint32_t reach(uint32_t index);
  /// Counts `count` more tokens as computed, within that reach, and adds their page tables.
  void extend(uint32_t index, uint32_t count, std::vector<uint32_t>& page_tables);

  std::span<const PagePool> pools() const { return pools_; }
  uint32_t swapped_pages() const { return capacity_.swap_pages - free_slots_.size(); }

 private:
  struct PageTable {
    std::vector<PageRef> pages;
    uint32_t passed = 0;  ///< So many at its start have left the window, and are not held.
  };

  struct Trail {
    std::vector<TokenId> tokens;
    uint32_t computed = 0;
    std::vector<PageTable> tables;  ///< One for each window.
    bool resident = false;
    uint32_t shared = 0;  ///< So many pages at its start may be known to others: never write them.
    std::vector<uint32_t> slots;  ///< Where the pages that it held were swapped to, pool by pool.
    uint64_t ended_at = 0;
  };

  struct Prefix {
    Trail* source;
    uint32_t length;
  };

  void add_trails(size_t count);
  uint32_t first_seen_page(size_t pool, uint32_t position) const;
  uint32_t intact_length(const Trail& trail, uint32_t length) const;
  Prefix best_prefix(Trail& trail, uint32_t reusable);
  bool is_coming(const Trail& trail, uint32_t reusable, uint32_t available) const;
  bool has_room(const Trail& trail, Prefix prefix) const;
  void adopt(Trail& trail, Prefix prefix, std::vector<PageMove>& moves);
  void swap_in(Trail& trail, std::vector<PageMove>& moves);
  void let_go(Trail& trail, bool keep);
  void free_slots(Trail& trail);
  void forget(Trail& trail);
  Trail& least_useful_memory(const Trail& newcomer);

  Capacity capacity_;
  std::vector<uint32_t> windows_;
  std::vector<PagePool> pools_;
  std::vector<Trail> trails_;  ///< The sequences', and then those that have ended.
  std::vector<uint32_t> free_slots_;
  bool reuses_prefixes_ = false;
  uint64_t endings_ = 0;
};

}  // namespace caravan
