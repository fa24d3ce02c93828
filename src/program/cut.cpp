#include "program/cut.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace caravan {
namespace {

std::vector<Range> divide_axis(const Axis& axis, std::span<const double> proportions) {
  // A share of heads must end where both a head and a block do: heads of 80 go in pairs.
  const uint32_t unit = std::lcm(std::max(axis.head_size, 1U), block_size) / block_size;
  const uint32_t units = ceil_div(axis.blocks(), unit);
  const double total = std::accumulate(proportions.begin(), proportions.end(), 0.0);
  std::vector<Range> shares;
  double so_far = 0;
  for (const double proportion : proportions) {
    so_far += proportion;
    const auto end = static_cast<uint32_t>(std::lround(so_far / total * units)) * unit;
    shares.push_back({shares.empty() ? 0 : shares.back().end, std::min(end, axis.blocks())});
  }
  return shares;
}

}  // namespace

Range heads_in(const Axis& queries, Range blocks) {
  const auto head_at = [&](uint32_t block) {
    return std::min(block * block_size, queries.length) / queries.head_size;
  };
  return {head_at(blocks.begin), head_at(blocks.end)};
}

Range heads_read(const Axis& queries, const Axis& keys, Range query_heads) {
  if (query_heads.empty()) return {};
  const uint32_t group = queries.heads() / keys.heads();
  return {query_heads.begin / group, ceil_div(query_heads.end, group)};
}

Cut cut_program(const Program& program, std::span<const double> proportions) {
  Cut cut;
  for (const Axis& axis : program.axes) {
    if (!axis.readers) {
      cut.shares.push_back(divide_axis(axis, proportions));
      continue;
    }
    const Axis& queries = program[*axis.readers];
    std::vector<Range> shares;
    for (const Range blocks : cut.of(*axis.readers)) {
      const Range heads = heads_read(queries, axis, heads_in(queries, blocks));
      shares.push_back({heads.begin * axis.head_size / block_size,
                        ceil_div(heads.end * axis.head_size, block_size)});
    }
    cut.shares.push_back(std::move(shares));
  }
  for (size_t node = 0; node < proportions.size(); ++node) {
    const auto has_rows = [&](const Weight& weight) {
      return weight.reach == Reach::own && !cut.of(weight.axis)[node].empty();
    };
    if (std::ranges::any_of(program.weights, has_rows)) cut.working.push_back(rank_at(node));
  }
  return cut;
}

}  // namespace caravan
