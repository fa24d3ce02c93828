#pragma once

#include <memory>

#include "backend/vulkan/vulkan_backend.h"
#include "node/options.h"

// A node that computes on the Vulkan device of its options. Each call asks the driver afresh.

namespace caravan {

std::string gpu_name(uint32_t index);

/// Fails as a `DeviceLost` unless it is there and usable.
VulkanDevice find_gpu(const NodeOptions& options);
/// The most that the node may take of it.
Bytes gpu_budget(const VulkanDevice& device, const NodeOptions& options);
NodeSpeed measure_gpu_speed(const NodeOptions& options);

/// An idle node takes nothing of its GPU.
bool works_on_gpu(const Assignment& assignment, const NodeOptions& options);
/// Fails with `ErrorKind::does_not_fit` if that passes its budget, or the device refuses.
std::unique_ptr<Backend> load_gpu(const Assignment& assignment, const NodeOptions& options);

}  // namespace caravan
