#pragma once

#include "plan/shares.h"

// The ways to put nodes together that are worth trying.

namespace caravan {

/// Sets of nodes that might work, each ascending. They are all there are, but for swapping equal
/// nodes, up to 7 different nodes or 64 equal ones. Beyond that they are the best so many, by
/// speed, by link and by memory. Nodes before `first` are in none.
std::vector<Group> node_sets(const Problem& problem, uint32_t first);

/// Ways to make stages of one set, as far as `split` allows: the fewest stages first.
std::vector<std::vector<Group>> arrangements(const Problem& problem, const Group& set,
                                             std::span<const double> rooms, Split split);

}  // namespace caravan
