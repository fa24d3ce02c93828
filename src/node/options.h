#pragma once

#include <cstdint>
#include <string>

namespace caravan {

/// What a node's owner decides about it.
struct NodeOptions {
  std::string isa = "auto";
  uint32_t threads = 1;
};

}  // namespace caravan
