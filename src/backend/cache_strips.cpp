#include "backend/cache_strips.h"

#include <algorithm>

namespace caravan {

std::vector<CacheStrip> cache_strips(const Assignment& assignment, const Layout& layout,
                                     std::byte* memory) {
  const Program& program = *assignment.program;
  const Range operations = assignment.operations();
  std::vector<CacheStrip> strips;
  for (uint32_t i = operations.begin; i < operations.end; ++i) {
    const auto* attend = std::get_if<Attend>(&program.operations[i]);
    if (attend == nullptr) continue;
    const AxisId keys = program[attend->keys].axis;
    const CacheShape shape{assignment.capacity.cache_type, program[keys].head_size};
    const CacheRegion& cache = layout.caches[i];
    for (uint32_t head = 0; head < assignment.heads(keys).size(); ++head) {
      strips.push_back(
          {attend->page_pool, memory + cache.offset + head * cache.head_bytes, shape.page_bytes()});
    }
  }
  return strips;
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
