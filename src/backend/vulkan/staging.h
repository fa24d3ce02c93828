#pragma once

#include "backend/page_store.h"
#include "backend/vulkan/device.h"

namespace caravan::vulkan {

/// Some bytes of a buffer on the device.
struct Region {
  VkBuffer buffer;
  uint64_t offset;
  uint64_t size;
};

/// Moves bytes to and from a device's buffers, through one on the host. Any thread may use it, even
/// while a Step runs. Writes and copies wait until `flush`, a read or a full buffer, and keep no
/// order unless a `barrier` stands between them.
class Staging {
 public:
  using Visit = FunctionRef<void(Region)>;
  /// Visits regions, of which none is larger than the host's buffer.
  using Regions = FunctionRef<void(Visit)>;

  Staging(const Device& device, Bytes size);

  void write(Regions regions, PageStore::Fill fill);
  void read(Regions regions, PageStore::Take take);
  /// Within one buffer.
  void copy(Region from, uint64_t to_offset);
  void clear(const DeviceBuffer& buffer);
  void barrier();
  void flush();

 private:
  VkCommandBuffer open_commands();
  void run_commands();

  const Device& device_;
  DeviceBuffer buffer_;
  std::mutex mutex_;
  CommandBuffers commands_;
  bool open_ = false;
  uint64_t used_bytes_ = 0;
};

}  // namespace caravan::vulkan
