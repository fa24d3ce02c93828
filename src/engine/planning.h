#pragma once

#include "comm/transport.h"
#include "engine/options.h"
#include "formats/checkpoint.h"
#include "plan/plan.h"

namespace caravan {

/// Surveys the nodes and plans the model onto them, reading no weights. After a loss, `earlier` is
/// the plan so far, whose nodes are matched by name: the new one has its Program and Capacity, and
/// moves few rows. Throws `ErrorKind::does_not_fit`.
Plan plan_job(const Checkpoint& checkpoint, Transport& transport, const EngineOptions& options,
              const Plan* earlier = nullptr);

}  // namespace caravan
