#pragma once

#include <cstdint>
#include <vector>

namespace caravan {

/// A page, as it was at some time. It does not hold the page.
struct PageRef {
  uint32_t page;
  uint32_t tenancy;
};

/// Hands out the numbers of cache pages, and counts their holders. A number stands for the same
/// page in every layer and on every node. A free page keeps its content until it is taken again.
class PagePool {
 public:
  /// Pages come out in ascending order at first, so that attention reads memory in order.
  explicit PagePool(uint32_t pages);

  /// For new content: an unwanted page, or else the one that has been kept longest.
  uint32_t take();
  /// One more holder for the content that the page has.
  void hold(uint32_t page);
  /// One holder fewer. With the last, the page is offered first, or last if it is worth keeping.
  void release(uint32_t page, bool keep);
  /// No page is held or worth keeping.
  void clear();

  PageRef ref(uint32_t page) const { return {page, pages_[page].tenancy}; }
  /// Whether the page has not been taken since.
  bool intact(PageRef ref) const { return pages_[ref.page].tenancy == ref.tenancy; }
  bool held(uint32_t page) const { return pages_[page].holders > 0; }

  uint32_t size() const { return pages_.size() - 1; }
  uint32_t in_use() const { return in_use_; }
  uint32_t free() const { return size() - in_use_; }
  uint32_t kept() const { return kept_; }

 private:
  struct Page {
    uint32_t holders = 0;
    uint32_t tenancy = 0;
    uint32_t previous = 0;
    uint32_t next = 0;
    bool kept = false;
  };

  void link_after(uint32_t place, uint32_t page);

  std::vector<Page> pages_;  ///< The free ones form a ring, with an extra entry as its head.
  uint32_t in_use_ = 0;
  uint32_t kept_ = 0;
};

}  // namespace caravan
