#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "plan/resources.h"
#include "program/layout.h"

namespace caravan {

struct PlanWishes {
  Capacity capacity;
  bool context_is_fixed = false;  ///< Otherwise it is shortened until the model fits.
  std::vector<double> shares;     ///< One for each node; empty for shares by their threads.
  Bytes budget;                   ///< For all the nodes together, which share a machine.
};

struct NodePlan {
  Bytes budget;
  Bytes planned;
  Bytes weights;
  Bytes cache;
};

/// Which node holds which rows and heads.
struct Plan {
  std::shared_ptr<const Program> program;
  Cut cut;
  Capacity capacity;
  std::vector<NodePlan> nodes;
  std::vector<NodeResources> resources;  ///< What it was made for.

  Assignment assignment(Rank rank) const { return {program, cut, rank, capacity}; }
  Bytes planned() const;
};

/// A pure function. Throws `ErrorKind::does_not_fit`, with the numbers and what would fit.
Plan make_plan(std::shared_ptr<const Program> program, std::span<const NodeResources> nodes,
               const PlanWishes& wishes);

}  // namespace caravan
