#pragma once

#include "comm/transport.h"
#include "engine/options.h"
#include "formats/checkpoint.h"
#include "plan/plan.h"

namespace caravan {

/// Surveys the nodes and plans the model onto them, reading no weights. After a loss, `earlier` is
/// the plan so far, whose nodes are matched by name: the new one has its Program and Capacity, and
/// the nodes in the same order, so that few rows move. `kept` is as for the Survey. Throws a
/// `Refusal`.
Plan plan_job(const Checkpoint& checkpoint, Transport& transport, const EngineOptions& options,
              const Plan* earlier = nullptr, Bytes kept = {});

/// The same for nodes that were surveyed already, or only described.
Plan plan_on_nodes(const Checkpoint& checkpoint, std::vector<NodeResources> nodes,
                   const EngineOptions& options);

}  // namespace caravan
