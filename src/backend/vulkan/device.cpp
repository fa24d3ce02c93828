#include "backend/vulkan/device.h"

#include <algorithm>
#include <optional>

namespace caravan::vulkan {
namespace {

Instance start_vulkan() {
  try {
    return Instance::start();
  } catch (const Error& error) {
    fail_as(ErrorKind::usage, "a GPU was asked for, but {}. Use --device cpu.", error.what());
  }
}

Hardware chosen_hardware(const Instance& instance, const VulkanOptions& options) {
  const std::vector<Hardware> all = instance.hardware();
  if (options.device >= all.size()) {
    fail_as(ErrorKind::usage, "there is no device vulkan:{}. --device list shows those there are.",
            options.device);
  }
  Hardware hardware = all[options.device];
  VulkanDevice& device = hardware.description;
  if (!device.obstacle.empty()) {
    fail_as(ErrorKind::usage, "{} cannot be used: {}. Choose another --device.", device.name,
            device.obstacle);
  }
  device.integer_dot_products &= options.integer_dot_products;
  device.subgroup_operations &= options.subgroup_operations;
  device.limits.largest_buffer = std::min(device.limits.largest_buffer, options.largest_buffer);
  return hardware;
}

}  // namespace

Device::Device(const VulkanOptions& options)
    : options_(options), instance_(start_vulkan()), hardware_(chosen_hardware(instance_, options)) {
  const float priority = 0.5;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = hardware_.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const bool uses_dots = hardware_.description.integer_dot_products;
  const VkPhysicalDeviceShaderIntegerDotProductFeatures dots{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES, nullptr, VK_TRUE};
  const char* const extension = VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME;
  const VkDeviceCreateInfo wish{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = uses_dots ? &dots : nullptr,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = uses_dots ? 1U : 0U,
                                .ppEnabledExtensionNames = &extension};
  check(vk().CreateDevice(hardware_.handle, &wish, nullptr, &handle_));
  vk().GetDeviceQueue(handle_, hardware_.queue_family, 0, &queue_);
}

void Device::check(VkResult result) const {
  if (result >= VK_SUCCESS) return;
  const std::string& name = hardware_.description.name;
  if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_OUT_OF_HOST_MEMORY ||
      result == VK_ERROR_TOO_MANY_OBJECTS || result == VK_ERROR_MEMORY_MAP_FAILED) {
    fail_as(ErrorKind::does_not_fit,
            "{} refused memory. Close other programs that use it, or lower "
            "--gpu-memory-utilization.",
            name);
  }
  throw DeviceLost(
      result == VK_ERROR_DEVICE_LOST
          ? fmt::format("the device {} was lost. The system's log may say why.", name)
          : fmt::format("the driver of {} failed with Vulkan error {}. Update it, or use --device "
                        "cpu.",
                        name, static_cast<int>(result)));
}

// Drivers list the plainest and fastest types first.
uint32_t Device::memory_type(uint32_t allowed, Place place) const {
  const auto first_with = [&](VkMemoryPropertyFlags flags) -> std::optional<uint32_t> {
    for (uint32_t i = 0; i < hardware_.memory.memoryTypeCount; ++i) {
      const VkMemoryType& type = hardware_.memory.memoryTypes[i];
      if ((allowed >> i & 1) != 0 && (type.propertyFlags & flags) == flags &&
          (place == Place::host || type.heapIndex == hardware_.heap)) {
        return i;
      }
    }
    return std::nullopt;
  };
  constexpr VkMemoryPropertyFlags mappable =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  // The host reads logits, and reading uncached memory is a hundred times slower.
  std::optional<uint32_t> type =
      first_with(place == Place::host ? mappable | VK_MEMORY_PROPERTY_HOST_CACHED_BIT : 0);
  if (!type && place == Place::host) type = first_with(mappable);
  if (!type) check(VK_ERROR_OUT_OF_DEVICE_MEMORY);
  return *type;
}

DeviceBuffer Device::allocate(Bytes size, Place place) const {
  DeviceBuffer made{.size = size};
  VkBufferCreateInfo wish{
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .size = size.count,
      .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  if (place == Place::device) wish.usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
  made.buffer = make(vk().CreateBuffer, wish, vk().DestroyBuffer);
  VkMemoryRequirements needs{};
  vk().GetBufferMemoryRequirements(handle_, made.get(), &needs);
  made.memory = make(vk().AllocateMemory,
                     {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
                      memory_type(needs.memoryTypeBits, place)},
                     vk().FreeMemory);
  check(vk().BindBufferMemory(handle_, made.get(), made.memory.get(), 0));
  if (place == Place::host) {
    void* mapped = nullptr;
    check(vk().MapMemory(handle_, made.memory.get(), 0, VK_WHOLE_SIZE, 0, &mapped));
    made.mapped = static_cast<std::byte*>(mapped);
    std::fill_n(made.mapped, size.count, std::byte{0});
  }
  return made;
}

void Device::submit(VkCommandBuffer commands, VkFence fence) const {
  const VkSubmitInfo batch{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                           .commandBufferCount = 1,
                           .pCommandBuffers = &commands};
  const std::lock_guard lock(queue_mutex_);
  check(vk().QueueSubmit(queue_, 1, &batch, fence));
}

CommandBuffers::CommandBuffers(const Device& device, uint32_t count)
    : device_(device), buffers_(count) {
  const Api& vk = device.vk();
  pool_ =
      device.make(vk.CreateCommandPool,
                  {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                   VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, device.hardware().queue_family},
                  vk.DestroyCommandPool);
  fence_ = device.make(vk.CreateFence, {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, vk.DestroyFence);
  const VkCommandBufferAllocateInfo wish{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                         pool_.get(), VK_COMMAND_BUFFER_LEVEL_PRIMARY, count};
  device.check(vk.AllocateCommandBuffers(device.handle(), &wish, buffers_.data()));
}

void CommandBuffers::begin(uint32_t index) const {
  // An error may have left it half recorded.
  device_.check(device_.vk().ResetCommandBuffer(buffers_.at(index), 0));
  const VkCommandBufferBeginInfo wish{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  device_.check(device_.vk().BeginCommandBuffer(buffers_[index], &wish));
}

void CommandBuffers::add_barrier(uint32_t index, VkPipelineStageFlags more_stages,
                                 VkAccessFlags more) const {
  constexpr VkPipelineStageFlags stages =
      VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  constexpr VkAccessFlags writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  constexpr VkAccessFlags reads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;
  const VkMemoryBarrier all{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, writes,
                            writes | reads | more};
  device_.vk().CmdPipelineBarrier(buffers_[index], stages, stages | more_stages, 0, 1, &all, 0,
                                  nullptr, 0, nullptr);
}

void CommandBuffers::barrier(uint32_t index) const { add_barrier(index, 0, 0); }

void CommandBuffers::end(uint32_t index) const {
  add_barrier(index, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  device_.check(device_.vk().EndCommandBuffer(buffers_[index]));
}

void CommandBuffers::run(uint32_t index, FunctionRef<void()> meanwhile) const {
  constexpr uint64_t patience_ns = 300'000;
  const auto wait = [&](uint64_t nanoseconds) {
    return device_.vk().WaitForFences(device_.handle(), 1, &fence_.get(), VK_TRUE, nanoseconds);
  };
  device_.check(device_.vk().ResetFences(device_.handle(), 1, &fence_.get()));
  device_.submit(buffers_[index], fence_.get());
  VkResult result = VK_SUCCESS;
  try {
    while ((result = wait(patience_ns)) == VK_TIMEOUT) meanwhile();
  } catch (...) {
    wait(UINT64_MAX);
    throw;
  }
  device_.check(result);
}

void CommandBuffers::run(uint32_t index) const {
  run(index, [] {});
}

}  // namespace caravan::vulkan
