#pragma once

#include "backend/vulkan/pipelines.h"
#include "backend/vulkan/staging.h"

namespace caravan::vulkan {

/// A device with the buffers of one DeviceLayout: the GPU's counterpart of an `Arena`.
class Memory final : public WeightStore, public PageStore {
 public:
  Memory(Assignment assignment, const VulkanOptions& options);

  const Assignment& assignment() const override { return assignment_; }
  const Device& device() const { return device_; }
  const DeviceLayout& layout() const { return layout_; }
  const DeviceBuffer& work() const { return work_; }
  /// The host's copy of the work buffer, up to the spill.
  const DeviceBuffer& mirror() const { return mirror_; }
  const std::vector<DeviceBuffer>& slabs() const { return slabs_; }
  /// One for each buffer of slabs, and at least one.
  std::vector<Bindings> bindings() const;

  void write_packed(const Piece& piece, const std::byte* packed) override;
  void read_packed(const Piece& piece, std::byte* packed) const override;

  Bytes page_bytes(uint32_t pool) const override;
  void copy_page(uint32_t pool, uint32_t from, uint32_t to) override;
  void read_page(uint32_t pool, uint32_t page, Take take) override;
  void write_page(uint32_t pool, uint32_t page, Fill fill) override;

  /// Shaders see what was written or copied only after this.
  void flush() { staging_.flush(); }

 private:
  using Visit = Staging::Visit;

  void visit_blocks(const Piece& piece, Visit visit) const;
  void visit_page(uint32_t pool, uint32_t page, Visit visit) const;

  Assignment assignment_;
  Device device_;
  DeviceLayout layout_;
  std::vector<uint32_t> product_of_;  ///< By `WeightId`: the operation that multiplies a matrix.
  DeviceBuffer work_;
  DeviceBuffer vectors_;
  std::vector<DeviceBuffer> slabs_;
  DeviceBuffer mirror_;
  mutable Staging staging_;
};

}  // namespace caravan::vulkan
