#include "backend/vulkan/staging.h"

namespace caravan::vulkan {

Staging::Staging(const Device& device, Bytes size)
    : device_(device), buffer_(device.allocate(size, Place::host)), commands_(device, 1) {}

void Staging::write(Regions regions, PageStore::Fill fill) {
  const std::lock_guard lock(mutex_);
  regions([&](Region region) {
    if (used_bytes_ + region.size > buffer_.size.count) run_commands();
    fill({buffer_.mapped + used_bytes_, region.size});
    const VkBufferCopy copy{used_bytes_, region.offset, region.size};
    device_.vk().CmdCopyBuffer(open_commands(), buffer_.get(), region.buffer, 1, &copy);
    used_bytes_ += region.size;
  });
}

void Staging::read(Regions regions, PageStore::Take take) {
  const std::lock_guard lock(mutex_);
  run_commands();
  const auto deliver = [&] {
    const std::span<const std::byte> arrived(buffer_.mapped, used_bytes_);
    run_commands();
    take(arrived);
  };
  regions([&](Region region) {
    if (used_bytes_ + region.size > buffer_.size.count) deliver();
    const VkBufferCopy copy{region.offset, used_bytes_, region.size};
    device_.vk().CmdCopyBuffer(open_commands(), region.buffer, buffer_.get(), 1, &copy);
    used_bytes_ += region.size;
  });
  deliver();
}

void Staging::copy(Region from, uint64_t to_offset) {
  const std::lock_guard lock(mutex_);
  const VkBufferCopy copy{from.offset, to_offset, from.size};
  device_.vk().CmdCopyBuffer(open_commands(), from.buffer, from.buffer, 1, &copy);
}

void Staging::clear(const DeviceBuffer& buffer) {
  const std::lock_guard lock(mutex_);
  device_.vk().CmdFillBuffer(open_commands(), buffer.get(), 0, VK_WHOLE_SIZE, 0);
}

void Staging::barrier() {
  const std::lock_guard lock(mutex_);
  if (open_) commands_.barrier(0);
}

void Staging::flush() {
  const std::lock_guard lock(mutex_);
  run_commands();
}

VkCommandBuffer Staging::open_commands() {
  if (!open_) commands_.begin(0);
  open_ = true;
  return commands_[0];
}

void Staging::run_commands() {
  used_bytes_ = 0;
  if (!std::exchange(open_, false)) return;
  commands_.end(0);
  commands_.run(0);
}

}  // namespace caravan::vulkan
