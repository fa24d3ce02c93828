#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/units.h"
#include "program/program.h"

namespace caravan {

/// Which blocks of each axis each node computes.
struct Cut {
  std::vector<std::vector<Range>> shares;  ///< [axis][node]
  std::vector<Rank> working;  ///< Those with any rows. The others hold nothing and hear nothing.
  CARAVAN_FIELDS(shares, working)

  bool works(Rank rank) const { return std::ranges::binary_search(working, rank); }
  std::span<const Range> of(AxisId axis) const { return shares[static_cast<size_t>(axis)]; }
};

/// Divides every axis in the given proportions, as nearly as whole blocks and heads allow. A node
/// may get nothing. At least one proportion must be positive.
Cut cut_program(const Program& program, std::span<const double> proportions);

/// The query heads that lie in `blocks` of their axis.
Range heads_in(const Axis& queries, Range blocks);
/// The KV heads that these query heads read.
Range heads_read(const Axis& queries, const Axis& keys, Range query_heads);

}  // namespace caravan
