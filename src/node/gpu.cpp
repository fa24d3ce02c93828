#include "node/gpu.h"

#include <algorithm>

namespace caravan {
namespace {

VulkanOptions vulkan_options(const NodeOptions& options) {
  const std::string& cache = options.cache_folder;
  return {.device = options.gpu.value(), .cache_folder = cache.empty() ? "" : cache + "/pipelines"};
}

}  // namespace

std::string gpu_name(uint32_t index) { return fmt::format("vulkan:{}", index); }

VulkanDevice find_gpu(const NodeOptions& options) {
  const uint32_t index = options.gpu.value();
  const VulkanDevices found = list_vulkan_devices();
  if (index < found.devices.size() && found.devices[index].obstacle.empty()) {
    return found.devices[index];
  }
  throw DeviceLost(fmt::format(
      "{} is gone. Check the card, and its driver with `caravan --device list`.", gpu_name(index)));
}

Bytes gpu_budget(const VulkanDevice& device, const NodeOptions& options) {
  const double allowed =
      options.gpu_memory_utilization * static_cast<double>(device.total_memory.count);
  return std::min({device.free_memory, Bytes{static_cast<uint64_t>(allowed)},
                   options.memory.value_or(unlimited_memory)});
}

NodeSpeed measure_gpu_speed(const NodeOptions& options) {
  DeviceLimits limits;
  try {
    limits = measure_vulkan_device(vulkan_options(options));
  } catch (const Error& error) {
    // A full card gets no work anyway.
    if (error.kind() != ErrorKind::does_not_fit) throw;
    return assumed_gpu_speed;
  }
  const double scale = limits.bytes_read / assumed_gpu_speed.read_bytes_per_s;
  const auto or_scaled = [scale](double measured, double assumed) {
    return measured > 0 ? measured : scale * assumed;
  };
  return {limits.bytes_read,
          or_scaled(limits.integer_products, assumed_gpu_speed.int8_products_per_s),
          or_scaled(limits.float_products, assumed_gpu_speed.float_products_per_s)};
}

bool works_on_gpu(const Assignment& assignment, const NodeOptions& options) {
  return options.gpu && assignment.stage() != nullptr;
}

std::unique_ptr<Backend> load_gpu(const Assignment& assignment, const NodeOptions& options) {
  const VulkanDevice device = find_gpu(options);
  const Bytes needed = lay_out_on_device(assignment, device.limits).device_bytes();
  if (const Bytes budget = gpu_budget(device, options); needed > budget) {
    fail_as(ErrorKind::does_not_fit, "its share needs {} on {}, which now has {} for it.",
            to_string(needed), gpu_name(device.index), to_string(budget));
  }
  return make_vulkan_backend(assignment, vulkan_options(options));
}

}  // namespace caravan
