#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "backend/vulkan/vulkan_backend.h"

// clang-format off
#define CARAVAN_VULKAN_FUNCTIONS(X)                                                                \
  X(AllocateCommandBuffers) X(AllocateDescriptorSets) X(AllocateMemory) X(BeginCommandBuffer)      \
  X(BindBufferMemory) X(CmdBindDescriptorSets) X(CmdBindPipeline) X(CmdCopyBuffer) X(CmdDispatch)  \
  X(CmdFillBuffer) X(CmdPipelineBarrier) X(CmdPushConstants) X(CreateBuffer) X(CreateCommandPool)  \
  X(CreateComputePipelines) X(CreateDescriptorPool) X(CreateDescriptorSetLayout) X(CreateDevice)   \
  X(CreateFence) X(CreatePipelineCache) X(CreatePipelineLayout) X(CreateShaderModule)              \
  X(DestroyBuffer) X(DestroyCommandPool) X(DestroyDescriptorPool) X(DestroyDescriptorSetLayout)    \
  X(DestroyDevice) X(DestroyFence) X(DestroyInstance) X(DestroyPipeline) X(DestroyPipelineCache)   \
  X(DestroyPipelineLayout) X(DestroyShaderModule) X(EndCommandBuffer)                              \
  X(EnumerateDeviceExtensionProperties) X(EnumeratePhysicalDevices) X(FreeMemory)                  \
  X(GetBufferMemoryRequirements) X(GetDeviceQueue) X(GetPhysicalDeviceFeatures2)                   \
  X(GetPhysicalDeviceMemoryProperties2) X(GetPhysicalDeviceProperties)                             \
  X(GetPhysicalDeviceProperties2) X(GetPhysicalDeviceQueueFamilyProperties)                        \
  X(GetPipelineCacheData) X(MapMemory) X(QueueSubmit) X(ResetCommandBuffer) X(ResetFences)         \
  X(UpdateDescriptorSets) X(WaitForFences)
// clang-format on

namespace caravan::vulkan {

struct Api {
#define CARAVAN_VULKAN_MEMBER(name) PFN_vk##name name = nullptr;
  CARAVAN_VULKAN_FUNCTIONS(CARAVAN_VULKAN_MEMBER)
#undef CARAVAN_VULKAN_MEMBER
};

/// A device as its driver describes it.
struct Hardware {
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  VulkanDevice description;
  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceMemoryProperties memory{};
  uint32_t heap = 0;  ///< The largest that is the device's own.
  uint32_t queue_family = 0;
  std::optional<std::array<uint32_t, 4>> pci_address;
};

/// The loader, which is opened at run time, and its drivers.
class Instance {
 public:
  /// Fails with a clause that says why there is no Vulkan.
  static Instance start();
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance() { api_.DestroyInstance(handle_, nullptr); }

  const Api& api() const { return api_; }
  std::vector<Hardware> hardware() const;

 private:
  Instance();

  VkInstance handle_ = VK_NULL_HANDLE;
  Api api_;
};

}  // namespace caravan::vulkan
