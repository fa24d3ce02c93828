#pragma once

#include <string>

#include "comm/transport.h"
#include "plan/resources.h"

namespace caravan {

struct SelfTest {
  NodeResources resources;  ///< With its speed, and its link to this node.
  std::string logits_hash;  ///< The same on every sound node.
};

/// Has the last node of the transport run a tiny seeded model by itself, as an ordinary job. It
/// takes about a second.
SelfTest run_self_test(Transport& transport);

}  // namespace caravan
