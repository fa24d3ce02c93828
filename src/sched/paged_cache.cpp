#include "sched/paged_cache.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace caravan {
namespace {

size_t remembered_trails(const Capacity& capacity) {
  return std::clamp<size_t>(size_t{4} * capacity.sequences, 8, 128);
}

uint32_t pages_for(uint32_t positions) { return ceil_div(positions, page_positions); }

uint32_t common_length(std::span<const TokenId> a, std::span<const TokenId> b, uint32_t at_most) {
  a = a.first(std::min<size_t>(a.size(), at_most));
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

}  // namespace

PagedCache::PagedCache(const Capacity& capacity, std::span<const uint32_t> windows)
    : capacity_(capacity), windows_(windows.begin(), windows.end()) {
  for (const uint32_t window : windows) pools_.emplace_back(capacity.pool_pages(window));
  add_trails(capacity.sequences);
  free_slots_.resize(capacity.swap_pages);
  std::iota(free_slots_.rbegin(), free_slots_.rend(), 0);
}

void PagedCache::reuse_prefixes() {
  if (!reuses_prefixes_) add_trails(remembered_trails(capacity_));
  reuses_prefixes_ = true;
}

Bytes PagedCache::memory(const Capacity& capacity, size_t window_count, bool reuses_prefixes) {
  const uint64_t trails = capacity.sequences + (reuses_prefixes ? remembered_trails(capacity) : 0);
  const uint64_t entries = uint64_t{capacity.table_length()} * window_count;
  constexpr uint64_t pool_entry_bytes = 20;
  return {trails * (capacity.context * sizeof(TokenId) +
                    entries * (sizeof(PageRef) + sizeof(uint32_t))) +
          window_count * capacity.pool_pages(0) * pool_entry_bytes +
          capacity.swap_pages * sizeof(uint32_t)};
}

void PagedCache::add_trails(size_t count) {
  for (; count > 0; --count) {
    Trail& trail = trails_.emplace_back();
    trail.tokens.reserve(capacity_.context);
    trail.tables.resize(pools_.size());
    for (PageTable& table : trail.tables) table.pages.reserve(capacity_.table_length());
    if (capacity_.swap_pages > 0) trail.slots.reserve(pools_.size() * capacity_.table_length());
  }
}

uint32_t PagedCache::first_seen_page(size_t pool, uint32_t position) const {
  const uint32_t seen = position + 1;
  return windows_[pool] == 0 ? 0 : (seen - std::min(seen, windows_[pool])) / page_positions;
}

void PagedCache::append(uint32_t index, std::span<const TokenId> tokens) {
  std::vector<TokenId>& all = trails_[index].tokens;
  all.insert(all.end(), tokens.begin(), tokens.end());
}

void PagedCache::truncate(uint32_t index, uint32_t length) {
  Trail& trail = trails_[index];
  trail.tokens.resize(length);
  if (length >= trail.computed) return;
  free_slots(trail);
  // Admission copies a shared page before it is written, and finds what a window has left behind.
  bool goes_on = length % page_positions == 0 || length / page_positions >= trail.shared;
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    goes_on = goes_on && first_seen_page(pool, length) >= trail.tables[pool].passed;
  }
  if (!goes_on) let_go(trail, true);
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    std::vector<PageRef>& pages = trail.tables[pool].pages;
    for (; pages.size() > pages_for(length); pages.pop_back()) {
      if (trail.resident) pools_[pool].release(pages.back().page, pages.size() <= trail.shared);
    }
  }
  trail.computed = length;
  trail.shared = std::min(trail.shared, pages_for(length));
}

void PagedCache::end(uint32_t index) {
  Trail& trail = trails_[index];
  let_go(trail, reuses_prefixes_);
  free_slots(trail);
  if (reuses_prefixes_ && trail.computed > 0) {
    trail.tokens.resize(trail.computed);
    trail.ended_at = ++endings_;
    std::swap(trail, least_useful_memory(trail));
  }
  forget(trail);
  trail.tokens.clear();
}

// One that the newcomer continues, or else the oldest.
PagedCache::Trail& PagedCache::least_useful_memory(const Trail& newcomer) {
  const std::span memories = std::span(trails_).subspan(capacity_.sequences);
  for (Trail& memory : memories) {
    if (memory.computed > 0 &&
        common_length(memory.tokens, newcomer.tokens, memory.computed) == memory.computed) {
      return memory;
    }
  }
  return *std::ranges::min_element(memories, {}, &Trail::ended_at);
}

void PagedCache::clear() {
  for (Trail& trail : trails_) forget(trail);
  for (PagePool& pool : pools_) pool.clear();
}

void PagedCache::clear_and_stop_swapping() {
  clear();
  free_slots_.clear();
  capacity_.swap_pages = 0;
}

void PagedCache::forget(Trail& trail) {
  free_slots(trail);
  for (PageTable& table : trail.tables) {
    table.pages.clear();
    table.passed = 0;
  }
  trail.computed = 0;
  trail.resident = false;
  trail.shared = 0;
  trail.ended_at = 0;
}

// The last page first, so that it is also the first to be taken: a prefix is of use without it.
void PagedCache::let_go(Trail& trail, bool keep) {
  if (!trail.resident) return;
  trail.resident = false;
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    const PageTable& table = trail.tables[pool];
    for (size_t i = table.pages.size(); i-- > table.passed;) {
      pools_[pool].release(table.pages[i].page, keep);
    }
  }
}

void PagedCache::free_slots(Trail& trail) {
  free_slots_.insert(free_slots_.end(), trail.slots.rbegin(), trail.slots.rend());
  trail.slots.clear();
}

// The most tokens, up to `length`, after which the trail could go on: all that it would see is
// there.
uint32_t PagedCache::intact_length(const Trail& trail, uint32_t length) const {
  for (uint32_t before = UINT32_MAX; length != before;) {
    before = length;
    for (size_t pool = 0; pool < pools_.size(); ++pool) {
      for (uint32_t i = first_seen_page(pool, length); i < pages_for(length); ++i) {
        if (!pools_[pool].intact(trail.tables[pool].pages[i])) length = i * page_positions;
      }
    }
  }
  return length;
}

PagedCache::Prefix PagedCache::best_prefix(Trail& trail, uint32_t reusable) {
  if (!trail.slots.empty()) return {&trail, trail.computed};
  Prefix best{&trail, intact_length(trail, std::min(trail.computed, reusable))};
  if (!reuses_prefixes_) return best;
  for (Trail& other : trails_) {
    if (other.computed <= best.length) continue;
    const uint32_t common =
        common_length(trail.tokens, other.tokens, std::min(other.computed, reusable));
    const uint32_t length = common > best.length ? intact_length(other, common) : 0;
    if (length > best.length) best = {&other, length};
  }
  return best;
}

bool PagedCache::is_coming(const Trail& trail, uint32_t reusable, uint32_t available) const {
  return reuses_prefixes_ && std::ranges::any_of(trails_, [&](const Trail& other) {
           return other.resident && common_length(trail.tokens, other.tokens, reusable) >=
                                        std::max(other.computed, available) + page_positions;
         });
}

bool PagedCache::has_room(const Trail& trail, Prefix prefix) const {
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    // With a page to spare, or the newcomer would be pre-empted at once.
    const auto wanted = [&](const Trail& some) {
      return std::min(capacity_.sequence_pages(windows_[pool]), pages_for(some.tokens.size()) + 1);
    };
    uint64_t needed = wanted(trail);
    for (const Trail& other : trails_) {
      const PageTable& table = other.tables[pool];
      if (other.resident) needed += wanted(other) - (table.pages.size() - table.passed);
    }
    for (uint32_t i = 0; windows_[pool] == 0 && i < prefix.length / page_positions; ++i) {
      const PageRef ref = prefix.source->tables[pool].pages[i];
      if (pools_[pool].intact(ref) && pools_[pool].held(ref.page)) --needed;
    }
    if (needed > pools_[pool].free()) return false;
  }
  return true;
}

PagedCache::Admission PagedCache::admit(uint32_t index, uint32_t reusable,
                                        std::vector<PageMove>& moves) {
  Trail& trail = trails_[index];
  const Prefix prefix = best_prefix(trail, reusable);
  if (is_coming(trail, reusable, prefix.length)) return Admission::better_later;
  if (!has_room(trail, prefix)) return Admission::no_room;
  if (trail.slots.empty()) {
    adopt(trail, prefix, moves);
  } else {
    swap_in(trail, moves);
  }
  trail.resident = true;
  return Admission::admitted;
}

void PagedCache::adopt(Trail& trail, Prefix prefix, std::vector<PageMove>& moves) {
  const uint32_t whole = prefix.length / page_positions;
  for (uint32_t pool = 0; pool < pools_.size(); ++pool) {
    PageTable& table = trail.tables[pool];
    table.pages = prefix.source->tables[pool].pages;
    table.pages.resize(pages_for(prefix.length));
    table.passed = first_seen_page(pool, prefix.length);
    for (uint32_t i = table.passed; i < whole; ++i) pools_[pool].hold(table.pages[i].page);
    if (table.pages.size() == whole) continue;
    const uint32_t original = table.pages.back().page;
    const uint32_t copy = pools_[pool].take();
    if (copy != original) moves.push_back({PageMove::Kind::copy, pool, original, copy});
    table.pages.back() = pools_[pool].ref(copy);
  }
  prefix.source->shared = std::max(prefix.source->shared, whole);
  trail.shared = whole;
  trail.computed = prefix.length;
}

void PagedCache::swap_in(Trail& trail, std::vector<PageMove>& moves) {
  auto slot = trail.slots.begin();
  for (uint32_t pool = 0; pool < pools_.size(); ++pool) {
    const std::span pages = std::span(trail.tables[pool].pages).subspan(trail.tables[pool].passed);
    for (const PageRef ref : pages) {
      if (pools_[pool].intact(ref)) pools_[pool].hold(ref.page);
    }
    for (PageRef& ref : pages) {
      if (!pools_[pool].intact(ref)) {
        ref = pools_[pool].ref(pools_[pool].take());
        moves.push_back({PageMove::Kind::fetch, pool, *slot, ref.page});
      }
      ++slot;
    }
  }
  free_slots(trail);
}

bool PagedCache::evict(uint32_t index, std::vector<PageMove>& moves) {
  Trail& trail = trails_[index];
  size_t held = 0;
  for (const PageTable& table : trail.tables) held += table.pages.size() - table.passed;
  // The other half of a Step's moves is for admissions.
  const bool swaps = held > 0 && held <= free_slots_.size() &&
                     moves.size() + held <= capacity_.step_moves(pools_.size()) / 2;
  for (uint32_t pool = 0; swaps && pool < pools_.size(); ++pool) {
    const PageTable& table = trail.tables[pool];
    for (const PageRef ref : std::span(table.pages).subspan(table.passed)) {
      trail.slots.push_back(free_slots_.back());
      free_slots_.pop_back();
      moves.push_back({PageMove::Kind::store, pool, ref.page, trail.slots.back()});
    }
  }
  let_go(trail, true);
  return swaps;
}

uint32_t PagedCache::reach(uint32_t index) {
  Trail& trail = trails_[index];
  uint64_t pages = capacity_.table_length();
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    PageTable& table = trail.tables[pool];
    for (; table.passed < first_seen_page(pool, trail.computed); ++table.passed) {
      pools_[pool].release(table.pages[table.passed].page, reuses_prefixes_);
    }
    pages = std::min<uint64_t>(pages, table.pages.size() + pools_[pool].free());
  }
  return pages * page_positions;
}

void PagedCache::extend(uint32_t index, uint32_t count, std::vector<uint32_t>& page_tables) {
  Trail& trail = trails_[index];
  trail.computed += count;
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    std::vector<PageRef>& pages = trail.tables[pool].pages;
    while (pages.size() < pages_for(trail.computed)) {
      pages.push_back(pools_[pool].ref(pools_[pool].take()));
    }
    for (const PageRef ref : pages) page_tables.push_back(ref.page);
  }
}

}  // namespace caravan
