#include "program/step.h"

#include <algorithm>

namespace caravan {

uint32_t Capacity::sequence_pages(uint32_t window) const {
  if (window == 0 || window >= context) return table_length();
  // A Step's first token looks back a window, and that span may start and end inside pages.
  return std::min(table_length(), ceil_div(window - 1 + step_tokens, page_positions) + 1);
}

uint32_t Capacity::pool_pages(uint32_t window) const {
  const uint64_t shared = cache_positions == 0
                              ? UINT32_MAX
                              : ceil_div(std::max(cache_positions, context), page_positions);
  return std::min(shared, uint64_t{sequences} * sequence_pages(window));
}

size_t Capacity::step_moves(size_t window_count) const {
  return window_count * sequences * (swap_pages == 0 ? 1 : size_t{2} * table_length());
}

void Step::reserve(const Capacity& capacity, size_t window_count) {
  tokens.reserve(capacity.step_tokens);
  runs.reserve(capacity.sequences);
  page_tables.reserve(window_count * capacity.sequences * capacity.table_length());
  outputs.reserve(capacity.step_outputs);
  wishes.reserve(capacity.step_outputs);
  moves.reserve(capacity.step_moves(window_count));
}

}  // namespace caravan
