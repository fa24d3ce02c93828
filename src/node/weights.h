#pragma once

#include "node/node.h"

namespace caravan {

/// A worker's side of `load_weights`.
void receive_weights(Node& node, Transport& transport, const NodeOptions& options);

}  // namespace caravan
