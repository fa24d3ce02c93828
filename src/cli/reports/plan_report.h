#pragma once

#include <string>

#include "base/json.h"
#include "engine/options.h"
#include "formats/checkpoint.h"
#include "plan/plan.h"

namespace caravan {

/// The short form, on standard error: the model, and a line for each node.
void print_plan(const Checkpoint& model, const Plan& plan, const EngineOptions& options);

/// The long form: a table of each node's memory, and the speed to expect.
std::string plan_table(const Checkpoint& model, const Plan& plan, const EngineOptions& options);

/// Sets `split`, `context`, `predicted_tokens_per_s` and, for each of `nodes`, what is known before
/// a run. The speeds are null where nothing was measured.
void add_plan_fields(const Plan& plan, Json& result);
/// The same for what was tried, with `fits` and `suggestions`.
void add_refusal_fields(const Refusal& refusal, Json& result);

}  // namespace caravan
