#pragma once

#include "plan/plan.h"

namespace caravan {

/// For a model that `Search` finds no plan for. Every suggestion has been planned, with a margin.
Refusal explain_refusal(const std::shared_ptr<const Program>& program,
                        std::span<const NodeResources> nodes, const PlanWishes& wishes);

}  // namespace caravan
