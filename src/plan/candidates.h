#pragma once

#include "plan/problem.h"

// The choice among Cuts at one Capacity. The estimates only rank them: the Layouts decide what
// fits.

namespace caravan {

/// The fastest that the wishes allow, if any fits.
std::optional<Plan> fastest_plan(const Problem& problem);
/// The same as `fastest_plan(problem).has_value()`.
bool has_plan(const Problem& problem);

/// As the wishes' kind of split has it, whatever the memory.
Cut cut_by_shares(const Problem& problem, std::span<const double> shares);

/// With whether the nodes' speeds were measured.
Prediction predict(const Problem& problem, const Plan& plan);

}  // namespace caravan
