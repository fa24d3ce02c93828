#include "backend/cache_strips.h"

#include <algorithm>

namespace caravan {

CacheStrips::CacheStrips(const Assignment& assignment, const Layout& layout, std::byte* memory)
    : pools_(assignment.program->windows.size()) {
  const Program& program = *assignment.program;
  const Range operations = assignment.operations();
  for (uint32_t i = operations.begin; i < operations.end; ++i) {
    const auto* attend = std::get_if<Attend>(&program.operations[i]);
    if (attend == nullptr) continue;
    const AxisId keys = program[attend->keys].axis;
    const CacheShape shape{assignment.capacity.cache_type, program[keys].head_size};
    const CacheRegion& cache = layout.caches[i];
    for (uint32_t head = 0; head < assignment.heads(keys).size(); ++head) {
      pools_[attend->page_pool].push_back(
          {memory + cache.offset + head * cache.head_bytes, shape.page_bytes()});
    }
  }
}

Bytes CacheStrips::page_bytes(uint32_t pool) const {
  Bytes size;
  for (const Strip& strip : pools_[pool]) size += {strip.page_bytes};
  return size;
}

void CacheStrips::copy_page(uint32_t pool, uint32_t from, uint32_t to) {
  for (const Strip& strip : pools_[pool])
    std::ranges::copy(strip.page(from), strip.page(to).begin());
}

void CacheStrips::read_page(uint32_t pool, uint32_t page, Take take) {
  for (const Strip& strip : pools_[pool]) take(strip.page(page));
}

void CacheStrips::write_page(uint32_t pool, uint32_t page, Fill fill) {
  for (const Strip& strip : pools_[pool]) fill(strip.page(page));
}

Bytes largest_page(const Program& program, CacheType type) {
  std::vector<uint64_t> by_pool(program.windows.size());
  uint64_t largest = 0;
  for (const Operation& operation : program.operations) {
    const auto* attend = std::get_if<Attend>(&operation);
    if (attend == nullptr) continue;
    const Axis& keys = program.axis_of(attend->keys);
    by_pool[attend->page_pool] +=
        uint64_t{keys.heads()} * CacheShape{type, keys.head_size}.page_bytes();
    largest = std::max(largest, by_pool[attend->page_pool]);
  }
  return {largest};
}

}  // namespace caravan
