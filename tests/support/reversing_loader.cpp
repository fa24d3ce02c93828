// Stands in for the Vulkan loader, and reverses the commands between each two barriers.
//
// A GPU may run those in any order, but lavapipe finishes each before the next, which would hide a
// missing barrier. Each command buffer must be recorded by one thread.

#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <array>
#include <cstring>
#include <string_view>

namespace {

template <class Function>
Function real_function(const char* name) {
  static void* const loader = ::dlopen(CARAVAN_REAL_LOADER, RTLD_NOW | RTLD_LOCAL);
  return loader == nullptr ? nullptr : reinterpret_cast<Function>(::dlsym(loader, name));
}
#define CARAVAN_REAL(name) real_function<PFN_##name>(#name)

// A copy if it has a source, and otherwise a dispatch.
struct HeldCommand {
  VkCommandBuffer commands;
  VkBuffer source;
  VkBuffer target;
  VkBufferCopy region;
  VkPipeline pipeline;
  VkPipelineLayout layout;
  VkDescriptorSet set;
  uint32_t parameter_bytes;
  std::array<char, 128> parameters;
  std::array<uint32_t, 3> grid;
};

thread_local HeldCommand bound_state;
thread_local std::array<HeldCommand, 64> held_commands;
thread_local size_t held_count = 0;

void release_held() {
  while (held_count > 0) {
    const HeldCommand& one = held_commands[--held_count];
    if (one.source != VK_NULL_HANDLE) {
      CARAVAN_REAL(vkCmdCopyBuffer)(one.commands, one.source, one.target, 1, &one.region);
      continue;
    }
    constexpr VkPipelineBindPoint compute = VK_PIPELINE_BIND_POINT_COMPUTE;
    const auto bind = CARAVAN_REAL(vkCmdBindDescriptorSets);
    const auto push = CARAVAN_REAL(vkCmdPushConstants);
    CARAVAN_REAL(vkCmdBindPipeline)(one.commands, compute, one.pipeline);
    bind(one.commands, compute, one.layout, 0, 1, &one.set, 0, nullptr);
    push(one.commands, one.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, one.parameter_bytes,
         one.parameters.data());
    CARAVAN_REAL(vkCmdDispatch)(one.commands, one.grid[0], one.grid[1], one.grid[2]);
  }
}

void hold_command(const HeldCommand& command) {
  if (held_count == held_commands.size()) release_held();
  held_commands[held_count++] = command;
}

template <class Function>
PFN_vkVoidFunction stand_in(Function function) {
  return reinterpret_cast<PFN_vkVoidFunction>(function);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* wanted) {
  const std::string_view name = wanted;
  if (name == "vkCmdBindPipeline") {
    return stand_in<PFN_vkCmdBindPipeline>(
        [](auto, auto, VkPipeline pipeline) { bound_state.pipeline = pipeline; });
  }
  if (name == "vkCmdBindDescriptorSets") {
    return stand_in<PFN_vkCmdBindDescriptorSets>(
        [](auto, auto, auto, auto, auto, auto sets, auto, auto) { bound_state.set = *sets; });
  }
  if (name == "vkCmdPushConstants") {
    return stand_in<PFN_vkCmdPushConstants>(
        [](auto, auto layout, auto, auto, auto size, auto data) {
          bound_state.layout = layout;
          bound_state.parameter_bytes = size;
          std::memcpy(bound_state.parameters.data(), data, size);
        });
  }
  if (name == "vkCmdDispatch") {
    return stand_in<PFN_vkCmdDispatch>([](auto commands, auto x, auto y, auto z) {
      bound_state.commands = commands;
      bound_state.grid = {x, y, z};
      hold_command(bound_state);
    });
  }
  if (name == "vkCmdCopyBuffer") {
    return stand_in<PFN_vkCmdCopyBuffer>([](auto commands, auto from, auto to, auto, auto region) {
      hold_command({commands, from, to, *region});
    });
  }
  if (name == "vkCmdPipelineBarrier") {
    return stand_in<PFN_vkCmdPipelineBarrier>([](auto... arguments) {
      release_held();
      CARAVAN_REAL(vkCmdPipelineBarrier)(arguments...);
    });
  }
  if (name == "vkDestroyCommandPool") {
    return stand_in<PFN_vkDestroyCommandPool>([](auto... arguments) {
      release_held();
      CARAVAN_REAL(vkDestroyCommandPool)(arguments...);
    });
  }
  return CARAVAN_REAL(vkGetInstanceProcAddr)(instance, wanted);
}
