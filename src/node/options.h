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
  /// The index of the Vulkan device that it computes on, in place of the CPU.
  std::optional<uint32_t> gpu;
  double gpu_memory_utilization = 1;  ///< The most that it takes of that device's whole memory.
  /// Reported in place of what the system says. If any node has this, nothing is measured.
  std::optional<NodeResources> given_resources;

  /// For cached weights, their hashes and streamed weights. If empty, nothing goes to a disk.
  std::string cache_folder;
  /// For standing workers: the weights that it receives stay in that folder for later jobs.
  bool caches_weights = false;
  std::optional<Bytes> cache_size;
  /// Whether it may read its rows from the path that the coordinator names, if it has the same
  /// model there. Never for a standing worker, which touches nothing but its cache.
  bool opens_model = false;
};

}  // namespace caravan
