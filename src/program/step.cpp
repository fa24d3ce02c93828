#include "program/step.h"

#include <algorithm>

namespace caravan {

uint32_t Capacity::pool_pages(uint32_t window) const {
  if (window == 0 || window >= context) return sequences * table_length();
  // A Step's first token looks back a window, and that span may start and end inside pages.
  return sequences *
         std::min(table_length(), ceil_div(window - 1 + step_tokens, page_positions) + 1);
}

void Step::reserve(const Capacity& capacity, size_t window_count) {
  tokens.reserve(capacity.step_tokens);
  runs.reserve(capacity.sequences);
  page_tables.reserve(window_count * capacity.sequences * capacity.table_length());
  outputs.reserve(capacity.step_outputs);
  wishes.reserve(capacity.step_outputs);
}

}  // namespace caravan
