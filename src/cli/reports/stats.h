#pragma once

#include "base/json.h"
#include "engine/statistics.h"
#include "plan/plan.h"

namespace caravan {

/// Prints what each node computed, waited and sent for each decoding Step, then the means for a
/// token of the prompt and of decoding, and what limits each. Returns the same as JSON.
Json show_stats(const StepHistory& history, const Plan& plan);

}  // namespace caravan
