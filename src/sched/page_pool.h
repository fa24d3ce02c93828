#pragma once

#include <cstdint>
#include <vector>

#include "base/error.h"

namespace caravan {

/// Hands out the numbers of cache pages. A number stands for the same page in every layer and on
/// every node.
class PagePool {
 public:
  /// Pages come out in ascending order at first, so that attention reads memory in order.
  explicit PagePool(uint32_t pages) : capacity_(pages) {
    free_.reserve(pages);
    while (pages > 0) free_.push_back(--pages);
  }

  uint32_t take() {
    ensure(!free_.empty(), "the cache has a page for every position that a sequence sees");
    const uint32_t page = free_.back();
    free_.pop_back();
    return page;
  }
  void give_back(uint32_t page) { free_.push_back(page); }
  uint32_t in_use() const { return capacity_ - free_.size(); }

 private:
  uint32_t capacity_;
  std::vector<uint32_t> free_;
};

}  // namespace caravan
