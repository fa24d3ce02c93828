#pragma once

#include "node/node.h"

namespace caravan {

/// The life of every node but the coordinator: report its resources, take an Assignment and its
/// weights, then follow orders. It ends only by an exception, as when the coordinator is gone.
[[noreturn]] void serve_coordinator(Transport& transport, const NodeOptions& options);

}  // namespace caravan
