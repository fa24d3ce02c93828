#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "plan/resources.h"

namespace caravan {

/// What a node's owner decides about it.
struct NodeOptions {
  std::string isa = "auto";
  uint32_t threads = 1;
  std::optional<Bytes> memory;  ///< Its own budget, if that is less than what is usable.
  /// Reported in place of what the system says. If any node has this, nothing is measured.
  std::optional<NodeResources> given_resources;
};

}  // namespace caravan
