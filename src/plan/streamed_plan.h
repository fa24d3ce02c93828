#pragma once

#include "plan/plan.h"

namespace caravan {

/// For a model that does not fit: a plan in which nodes read what they lack room for from their
/// disks. Nothing if they lack room even for the rest.
std::optional<Plan> streamed_plan(const std::shared_ptr<const Program>& program,
                                  std::span<const NodeResources> nodes, const PlanWishes& wishes);

}  // namespace caravan
