#pragma once

#include <cstddef>
#include <vector>

#include "program/layout.h"

namespace caravan {

/// The pages of one KV head in one layer, end to end.
struct CacheStrip {
  uint32_t pool;
  std::byte* data;
  size_t page_bytes;

  std::byte* page(uint32_t number) const { return data + number * page_bytes; }
};

/// All that a node holds, in `memory` laid out as `layout` says.
std::vector<CacheStrip> cache_strips(const Assignment& assignment, const Layout& layout,
                                     std::byte* memory);

/// The size of one page over all layers and heads of a model, in the pool where it is largest.
Bytes largest_page(const Program& program, CacheType type);

}  // namespace caravan
