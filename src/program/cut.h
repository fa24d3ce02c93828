#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/units.h"
#include "program/program.h"

namespace caravan {

/// A tensor group within a pipeline: some layers, and the nodes that share each of them.
struct Stage {
  /// The last stage ends at `Program::layer_count` and also has the output matrix. It alone may
  /// have no layers.
  Range layers;
  std::vector<Rank> nodes;  ///< Ascending, and all working.
  CARAVAN_FIELDS(layers, nodes)
};

/// Which layers, and which blocks of each axis in them, each node computes.
struct Cut {
  static constexpr uint32_t no_stage = UINT32_MAX;

  std::vector<std::vector<Range>> shares;  ///< [axis][node]; each stage's nodes cover the axis.
  std::vector<Rank> working;  ///< Those with any rows. The others hold nothing and hear nothing.
  std::vector<Stage> stages;  ///< In the order of their layers.
  std::vector<uint32_t> stage_of;  ///< [node]; `no_stage` unless it works.
  CARAVAN_FIELDS(shares, working, stages, stage_of)

  bool works(Rank rank) const { return std::ranges::binary_search(working, rank); }
  std::span<const Range> of(AxisId axis) const { return shares[static_cast<size_t>(axis)]; }
};

/// A Stage as a planner asks for it.
struct StageShares {
  Range layers;
  /// One for each node of the cluster. At least one is positive, and no node's is in two stages.
  std::vector<double> proportions;
  /// [axis][node]: where not empty, in place of `proportions`. Counts of `share_unit`s are exact.
  std::vector<std::vector<double>> axis_proportions = {};

  std::span<const double> along(size_t axis) const {
    const bool own = axis < axis_proportions.size() && !axis_proportions[axis].empty();
    return own ? axis_proportions[axis] : proportions;
  }
};

/// Divides every axis among each stage's nodes in their proportions, as nearly as whole blocks and
/// heads allow. A node may get nothing. The stages' layers must follow one another and cover all.
Cut cut_program(const Program& program, std::span<const StageShares> stages);
/// The same for one stage: the tensor split.
Cut cut_program(const Program& program, std::span<const double> proportions);

/// In blocks. A share of heads must end where both a head and a block do: heads of 80 go in pairs.
uint32_t share_unit(const Axis& axis);

/// The query heads that lie in `blocks` of their axis.
Range heads_in(const Axis& queries, Range blocks);
/// The KV heads that these query heads read.
Range heads_read(const Axis& queries, const Axis& keys, Range query_heads);

}  // namespace caravan
