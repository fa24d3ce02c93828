#pragma once

#include "backend/vulkan/vulkan_backend.h"
#include "cli/commands.h"

namespace caravan {

/// Asks in a child process, so that this one stays small, may fork later, and outlives a driver
/// that crashes or hangs. Call it before starting threads.
VulkanDevices list_devices_apart();

/// As in "vulkan:0 (NVIDIA GeForce GTX 1050)".
std::string name_and_model(const VulkanDevice& device);

/// The answers to `--isa list` and `--device list`.
void show_instruction_sets(const Output& output);
void show_devices(const Output& output);

}  // namespace caravan
