#pragma once

#include "comm/transport.h"
#include "node/options.h"
#include "program/assignment.h"

namespace caravan {

/// Takes the coordinator's Assignment, and fails unless it is valid and within this node's budget.
Assignment receive_assignment(Transport& transport, const NodeOptions& options);

}  // namespace caravan
