#pragma once

#include "backend/vulkan/pipelines.h"

namespace caravan::vulkan {

/// The buffers of one DeviceLayout, and the ways in and out for weights and pages. Any thread may
/// move weights, even while a Step runs. Its arguments must outlive it.
class Memory {
 public:
  Memory(const Device& device, const Assignment& assignment, const DeviceLayout& layout);

  const DeviceBuffer& work() const { return work_; }
  /// The host's copy of the work buffer, up to the spill.
  const DeviceBuffer& mirror() const { return mirror_; }
  const std::vector<DeviceBuffer>& slabs() const { return slabs_; }
  /// One for each buffer of slabs, and at least one.
  std::vector<Bindings> bindings() const;

  /// Writes may wait in the staging buffer until `flush`.
  void write_packed(const Piece& piece, const std::byte* packed);
  void read_packed(const Piece& piece, std::byte* packed);

  Bytes page_bytes(uint32_t pool) const;
  void copy_page(uint32_t pool, uint32_t from, uint32_t to);
  void read_page(uint32_t pool, uint32_t page, std::byte* bytes);
  void write_page(uint32_t pool, uint32_t page, const std::byte* bytes);

  void flush();

 private:
  struct Region {
    VkBuffer buffer;
    uint64_t offset;
    uint64_t size;
  };
  using Visit = FunctionRef<void(Region)>;
  using Regions = FunctionRef<void(Visit)>;

  void visit_blocks(const Piece& piece, Visit visit) const;
  void visit_page(uint32_t pool, uint32_t page, Visit visit) const;
  void write(Regions regions, const std::byte* from);
  void read(Regions regions, std::byte* to);
  VkCommandBuffer open_commands();
  void run_commands();

  const Device& device_;
  const Assignment& assignment_;
  const DeviceLayout& layout_;
  std::vector<uint32_t> product_of_;  ///< By `WeightId`: the operation that multiplies a matrix.
  DeviceBuffer work_;
  DeviceBuffer vectors_;
  std::vector<DeviceBuffer> slabs_;
  DeviceBuffer mirror_;
  DeviceBuffer staging_;

  std::mutex mutex_;
  CommandBuffers commands_;
  bool open_ = false;
  uint64_t staged_bytes_ = 0;
};

}  // namespace caravan::vulkan
