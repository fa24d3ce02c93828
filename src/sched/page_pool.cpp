#include "sched/page_pool.h"

#include "base/error.h"

namespace caravan {

PagePool::PagePool(uint32_t pages) : pages_(size_t{pages} + 1) { clear(); }

void PagePool::clear() {
  const uint32_t head = size();
  pages_[head] = {.previous = head, .next = head};
  for (uint32_t page = 0; page < head; ++page) {
    pages_[page] = {.tenancy = pages_[page].tenancy + 1};
    link_after(pages_[head].previous, page);
  }
  in_use_ = 0;
  kept_ = 0;
}

uint32_t PagePool::take() {
  ensure(free() > 0, "the cache has a page for every position that a sequence sees");
  const uint32_t page = pages_.back().next;
  ++pages_[page].tenancy;
  hold(page);
  return page;
}

void PagePool::hold(uint32_t page) {
  Page& entry = pages_[page];
  if (entry.holders++ > 0) return;
  pages_[entry.previous].next = entry.next;
  pages_[entry.next].previous = entry.previous;
  ++in_use_;
  if (entry.kept) --kept_;
}

void PagePool::release(uint32_t page, bool keep) {
  Page& entry = pages_[page];
  ensure(entry.holders > 0, "only a page that is held is released");
  if (--entry.holders > 0) return;
  link_after(keep ? pages_.back().previous : size(), page);
  --in_use_;
  entry.kept = keep;
  if (keep) ++kept_;
}

void PagePool::link_after(uint32_t place, uint32_t page) {
  const uint32_t next = pages_[place].next;
  pages_[page].previous = place;
  pages_[page].next = next;
  pages_[place].next = page;
  pages_[next].previous = page;
}

}  // namespace caravan
