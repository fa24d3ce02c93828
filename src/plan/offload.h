#pragma once

#include "plan/problem.h"

// Which layers leave the coordinator's CPU in a cluster with GPUs. It keeps the rest as a stage of
// its own, the first or the last. Layers are counted as a Workload's parts.

namespace caravan {

bool has_gpus(std::span<const NodeResources> nodes);

struct Offloads {
  /// What the other nodes might hold together. The first that fits is taken.
  std::vector<Range> parts;
  /// Whether plans that treat the coordinator like any node compete with that.
  bool or_any_plan = true;
};
Offloads list_offloads(const Problem& problem);

/// Adds the coordinator's stage to those that hold the `offloaded` parts.
Cut cut_with_rest_on_coordinator(const Problem& problem, std::vector<StageShares> stages,
                                 Range offloaded);

/// Says how many layers CPUs hold and why, unless the wishes asked for that; otherwise empty.
std::string explain_cpu_layers(const Plan& plan, bool was_asked_for);

}  // namespace caravan
