#include "program/cut.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace caravan {
namespace {

std::vector<Range> divide_axis(const Axis& axis, std::span<const double> proportions) {
  const uint32_t unit = share_unit(axis);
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

std::vector<Range> follow_readers(const Axis& keys, const Axis& queries,
                                  std::span<const Range> query_shares) {
  std::vector<Range> shares;
  for (const Range blocks : query_shares) {
    const Range heads = heads_read(queries, keys, heads_in(queries, blocks));
    shares.push_back({heads.begin * keys.head_size / block_size,
                      ceil_div(heads.end * keys.head_size, block_size)});
  }
  return shares;
}

// Whether nodes divide the rows of any weight along each axis.
std::vector<bool> divided_axes(const Program& program) {
  std::vector<bool> divided(program.axes.size());
  for (const Weight& weight : program.weights) {
    if (weight.reach == Reach::own) divided[static_cast<size_t>(weight.axis)] = true;
  }
  return divided;
}

void add_stage(Cut& cut, const Program& program, const std::vector<bool>& divided,
               const StageShares& wanted) {
  std::vector<std::vector<Range>> shares;
  for (const Axis& axis : program.axes) {
    shares.push_back(axis.readers ? follow_readers(axis, program[*axis.readers],
                                                   shares[static_cast<size_t>(*axis.readers)])
                                  : divide_axis(axis, wanted.along(shares.size())));
  }
  Stage stage{wanted.layers};
  for (size_t node = 0; node < cut.stage_of.size(); ++node) {
    bool has_rows = false;
    for (size_t axis = 0; axis < shares.size(); ++axis) {
      has_rows |= divided[axis] && !shares[axis][node].empty();
    }
    if (!has_rows) continue;
    ensure(cut.stage_of[node] == Cut::no_stage, "a node works in one stage");
    cut.stage_of[node] = cut.stages.size();
    stage.nodes.push_back(rank_at(node));
    for (size_t axis = 0; axis < shares.size(); ++axis) cut.shares[axis][node] = shares[axis][node];
  }
  cut.stages.push_back(std::move(stage));
}

}  // namespace

uint32_t share_unit(const Axis& axis) {
  return std::lcm(std::max(axis.head_size, 1U), block_size) / block_size;
}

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

Cut cut_program(const Program& program, std::span<const StageShares> stages) {
  ensure(!stages.empty() && stages.back().layers.end == program.layer_count(),
         "the last stage ends the model");
  const size_t node_count = stages.front().proportions.size();
  const std::vector<bool> divided = divided_axes(program);
  Cut cut;
  cut.shares.assign(program.axes.size(), std::vector<Range>(node_count));
  cut.stage_of.assign(node_count, Cut::no_stage);
  for (const StageShares& stage : stages) {
    ensure(stage.layers.begin == (cut.stages.empty() ? 0 : cut.stages.back().layers.end) &&
               (!stage.layers.empty() || &stage == &stages.back()) &&
               stage.proportions.size() == node_count,
           "stages follow one another");
    add_stage(cut, program, divided, stage);
  }
  for (size_t node = 0; node < node_count; ++node) {
    if (cut.stage_of[node] != Cut::no_stage) cut.working.push_back(rank_at(node));
  }
  return cut;
}

Cut cut_program(const Program& program, std::span<const double> proportions) {
  const StageShares all{{0, program.layer_count()}, {proportions.begin(), proportions.end()}};
  return cut_program(program, std::span(&all, 1));
}

}  // namespace caravan
