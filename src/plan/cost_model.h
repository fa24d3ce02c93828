#pragma once

#include <span>

#include "plan/plan.h"
#include "plan/workload.h"

namespace caravan {

/// Stands in for what nobody measured: speeds by the number of threads, and a fast link.
NodeResources with_figures_assumed(NodeResources node);

/// How fast a Cut runs. Every node must have a speed and a link.
Prediction predict(const Workload& workload, std::span<const NodeResources> nodes, const Cut& cut,
                   const Capacity& capacity);

}  // namespace caravan
