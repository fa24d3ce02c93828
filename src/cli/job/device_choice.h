#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/flags/flags.h"
#include "node/options.h"

namespace caravan {

struct VulkanDevices;

/// What `--device` and `--tensor-parallel-size` ask for.
struct DeviceChoice {
  enum class Kind : uint8_t { automatic, cpu, vulkan, cuda };

  Kind kind = Kind::automatic;
  std::vector<uint32_t> indices;  ///< For `cuda`, among NVIDIA's. Empty for the best there are.
  bool with_cpu = false;          ///< The CPU was named too, so it is a node like the GPUs.
  uint32_t count = 0;             ///< Exactly so many, unless 0.
};

/// `--device` and `--gpu-memory-utilization`.
void add_device_flags(Flags& flags, DeviceChoice& choice, NodeOptions& node);

/// The indices of the Vulkan devices that are meant, among those that `list` finds; none for the
/// CPU. Fails if named devices are missing. `auto` calls `list` only where there may be a card,
/// and notes why it takes none.
std::vector<uint32_t> choose_gpus(const DeviceChoice& choice, VulkanDevices (&list)());

}  // namespace caravan
