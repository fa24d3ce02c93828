#include "backend/vulkan/bandwidth.h"

#include <algorithm>

#include "backend/vulkan/pipelines.h"
#include "backend/vulkan/shaders/parameters.h"
#include "os/stopwatch.h"

namespace caravan::vulkan {
namespace {

bool is_software(const Device& device) {
  return device.hardware().description.kind == VulkanDevice::Kind::software;
}

// For a GPU, far more than its caches hold.
Bytes probed_bytes(const Device& device) { return mebibytes(is_software(device) ? 8 : 256); }

}  // namespace

double measure_bandwidth(const Device& device, const DeviceBuffer& scratch,
                         const DeviceBuffer& source) {
  constexpr uint32_t quads_each = 32;
  constexpr uint64_t task_bytes = uint64_t{16} * quads_each * threads;
  const uint64_t size = std::min(source.size, probed_bytes(device)).count;
  const ProbeParameters probe{static_cast<uint32_t>(size / task_bytes), quads_each};
  if (probe.tasks == 0) return 0;

  const Bindings bindings{scratch.get(), source.get(), source.get()};
  Pipelines pipelines(device, {&bindings, 1}, {});
  pipelines.compile({Shader::probe});
  // Enough for a submission's own delay to vanish.
  const uint32_t passes = is_software(device) ? 1 : 8;
  const CommandBuffers commands(device, 1);
  commands.begin(0);
  for (uint32_t pass = 0; pass < passes; ++pass) {
    pipelines.dispatch(commands[0], {Shader::probe}, 0, std::as_bytes(std::span(&probe, 1)),
                       probe.tasks);
    commands.barrier(0);
  }
  commands.end(0);

  // An idle GPU takes a while to raise its clocks.
  const Stopwatch total;
  double best = 0;
  for (int tries = 0; tries < 3 || (!is_software(device) && total.seconds() < 0.2); ++tries) {
    const Stopwatch watch;
    commands.run(0);
    best = std::max(best, static_cast<double>(passes * task_bytes * probe.tasks) / watch.seconds());
  }
  return best;
}

}  // namespace caravan::vulkan

namespace caravan {

DeviceLimits measure_vulkan_device(const VulkanOptions& options) {
  const vulkan::Device device(options);
  const VulkanDevice& offers = device.hardware().description;
  const Bytes size = std::min({vulkan::probed_bytes(device), offers.limits.largest_buffer,
                               std::max(Bytes{offers.free_memory.count / 2}, mebibytes(1))});
  const vulkan::DeviceBuffer source = device.allocate(size, vulkan::Place::device);
  // Pages that were never written may all be one page.
  const vulkan::CommandBuffers commands(device, 1);
  commands.begin(0);
  device.vk().CmdFillBuffer(commands[0], source.get(), 0, VK_WHOLE_SIZE, 0x12345678);
  commands.end(0);
  commands.run(0);
  return {.bytes_read = vulkan::measure_bandwidth(device, source, source)};
}

}  // namespace caravan
