#pragma once

#include <string>
#include <vector>

#include "comm/transport.h"
#include "plan/resources.h"

namespace caravan {

struct SelfTest {
  NodeResources resources;  ///< With its speed, and its link to this node.
  std::string logits_hash;  ///< The same on every sound CPU.
  std::vector<float> first_logits;

  /// With a CPU's: in every bit, or for a GPU within what its rounding explains.
  bool agrees_with(const SelfTest& cpu) const;
};

/// Has the last node of the transport run a tiny seeded model by itself, as an ordinary job. It
/// takes about a second.
SelfTest run_self_test(Transport& transport);

}  // namespace caravan
