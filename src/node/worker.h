#pragma once

#include "comm/cluster.h"
#include "node/node.h"

namespace caravan {

/// The life of every node but the coordinator. For each plan of the job it reports its resources,
/// takes an Assignment and its weights, and follows orders. It returns when the job is over, and
/// throws its own failures, which the coordinator should hear.
void serve_job(Membership& membership, const NodeOptions& options);

/// The same for one plan. It ends only by an exception, as when the coordinator is gone.
[[noreturn]] void serve_coordinator(Transport& transport, const NodeOptions& options);

}  // namespace caravan
