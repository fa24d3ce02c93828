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

uint32_t Step::position_of(uint32_t token) const {
  const TokenRun* run = runs.data();
  for (; token >= run->count; ++run) token -= run->count;
  return run->first_position + token;
}

Bytes step_bytes(const Capacity& capacity, size_t window_count) {
  const uint64_t run_bytes =
      sizeof(TokenRun) + sizeof(uint32_t) * window_count * capacity.table_length();
  return {64 + sizeof(TokenId) * capacity.step_tokens + run_bytes * capacity.sequences +
          (sizeof(uint32_t) + sizeof(OutputWish)) * capacity.step_outputs +
          sizeof(PageMove) * capacity.step_moves(window_count)};
}

void slice_step(const Step& step, Range tokens, size_t window_count, Step& part) {
  std::apply([](auto&... lists) { (lists.clear(), ...); }, part.fields());
  part.tokens.assign(step.tokens.begin() + tokens.begin, step.tokens.begin() + tokens.end);
  uint32_t start = 0;
  for (const TokenRun& run : step.runs) {
    const Range kept{std::max(start, tokens.begin), std::min(start + run.count, tokens.end)};
    if (!kept.empty()) {
      part.runs.push_back({run.first_position + kept.begin - start, kept.size(),
                           static_cast<uint32_t>(part.page_tables.size())});
      for (uint32_t pool = 0; pool < window_count; ++pool) {
        const uint32_t* table = step.page_table(run, pool);
        part.page_tables.insert(part.page_tables.end(), table,
                                table + part.runs.back().table_length());
      }
    }
    start += run.count;
  }
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    if (!tokens.contains({step.outputs[i], step.outputs[i] + 1})) continue;
    part.outputs.push_back(step.outputs[i] - tokens.begin);
    part.wishes.push_back(step.wishes[i]);
  }
}

}  // namespace caravan
