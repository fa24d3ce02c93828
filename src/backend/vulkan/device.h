#pragma once

#include <mutex>
#include <utility>

#include "backend/vulkan/instance.h"
#include "base/function_ref.h"

namespace caravan::vulkan {

/// Destroys something that a device made.
template <class Handle>
class Owned {
 public:
  using Destroy = void (*)(VkDevice, Handle, const VkAllocationCallbacks*);

  Owned() = default;
  Owned(VkDevice device, Handle handle, Destroy destroy)
      : device_(device), handle_(handle), destroy_(destroy) {}
  Owned(Owned&& other) noexcept { *this = std::move(other); }
  Owned& operator=(Owned&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(handle_, other.handle_);
    std::swap(destroy_, other.destroy_);
    return *this;
  }
  ~Owned() {
    if (destroy_ != nullptr) destroy_(device_, handle_, nullptr);
  }

  const Handle& get() const { return handle_; }

 private:
  VkDevice device_ = VK_NULL_HANDLE;
  Handle handle_{};
  Destroy destroy_ = nullptr;
};

/// A buffer with an allocation of its own.
struct DeviceBuffer {
  Owned<VkDeviceMemory> memory;
  Owned<VkBuffer> buffer;
  Bytes size;
  std::byte* mapped = nullptr;  ///< Set if it is on the host.

  VkBuffer get() const { return buffer.get(); }
};

enum class Place : uint8_t { device, host };

/// One open device and its queue. It must outlive all that it makes.
class Device {
 public:
  explicit Device(const VulkanOptions& options);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device() { vk().DestroyDevice(handle_, nullptr); }

  const Api& vk() const { return instance_.api(); }
  VkDevice handle() const { return handle_; }
  const VulkanOptions& options() const { return options_; }
  /// Without what the options took away.
  const Hardware& hardware() const { return hardware_; }

  /// Fails with `ErrorKind::does_not_fit` for want of memory, and otherwise with `DeviceLost`.
  void check(VkResult result) const;

  template <class Handle, class Wish>
  Owned<Handle> make(VkResult (*create)(VkDevice, const Wish*, const VkAllocationCallbacks*,
                                        Handle*),
                     const Wish& wish, typename Owned<Handle>::Destroy destroy) const {
    Handle made{};
    check(create(handle_, &wish, nullptr, &made));
    return {handle_, made, destroy};
  }

  DeviceBuffer allocate(Bytes size, Place place) const;

  /// Any thread may call it.
  void submit(VkCommandBuffer commands, VkFence fence) const;

 private:
  uint32_t memory_type(uint32_t allowed, Place place) const;

  VulkanOptions options_;
  Instance instance_;
  Hardware hardware_;
  VkDevice handle_ = VK_NULL_HANDLE;
  VkQueue queue_ = VK_NULL_HANDLE;
  mutable std::mutex queue_mutex_;
};

/// One thread's command buffers. None is ever left running, so whatever they use may be freed.
class CommandBuffers {
 public:
  CommandBuffers(const Device& device, uint32_t count);

  VkCommandBuffer operator[](uint32_t index) const { return buffers_[index]; }

  void begin(uint32_t index) const;
  /// Later commands see all that earlier ones wrote.
  void barrier(uint32_t index) const;
  /// So do the host and later submissions.
  void end(uint32_t index) const;
  /// Submits and waits, calling `meanwhile` every 300 µs.
  void run(uint32_t index, FunctionRef<void()> meanwhile) const;
  void run(uint32_t index) const;

 private:
  void add_barrier(uint32_t index, VkPipelineStageFlags more_stages, VkAccessFlags more) const;

  const Device& device_;
  Owned<VkCommandPool> pool_;
  Owned<VkFence> fence_;
  std::vector<VkCommandBuffer> buffers_;
};

}  // namespace caravan::vulkan
