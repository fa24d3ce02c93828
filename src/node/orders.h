#pragma once

#include "node/node.h"

namespace caravan {

/// A worker's side of the Stepper. It ends only by an exception, as when the plan has ended.
[[noreturn]] void follow_orders(Node& node, Transport& transport);

}  // namespace caravan
