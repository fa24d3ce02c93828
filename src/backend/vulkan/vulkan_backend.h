#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "base/error.h"
#include "program/device_layout.h"

// Drivers do not survive a fork, so a process that will fork should make no backend before.

namespace caravan {

struct VulkanDevice {
  enum class Kind : uint8_t { discrete, integrated, software };

  uint32_t index = 0;  ///< In the loader's order.
  std::string name;
  std::string vendor;  ///< "NVIDIA", "AMD", "Intel", and so on.
  Kind kind = Kind::discrete;
  Bytes total_memory;
  Bytes free_memory;
  /// Whether the driver told what is free. Otherwise it is taken as 80% of the total.
  bool reports_free_memory = false;
  BufferLimits limits;
  bool integer_dot_products = false;
  bool subgroup_operations = false;
  std::string obstacle;  ///< Why it cannot be used; empty if it can.
  CARAVAN_FIELDS(index, name, vendor, kind, total_memory, free_memory, reports_free_memory, limits,
                 integer_dot_products, subgroup_operations, obstacle)
};

struct VulkanDevices {
  std::vector<VulkanDevice> devices;
  std::string absence;  ///< Why there are none, as a clause: "no Vulkan driver is installed".
};

/// Asks the drivers afresh, and never fails.
VulkanDevices list_vulkan_devices();

struct VulkanOptions {
  uint32_t device = 0;
  std::string cache_folder;  ///< Keeps compiled pipelines; empty for nowhere.
  /// These can only take away from what the device offers.
  bool integer_dot_products = true;
  bool subgroup_operations = true;
  Bytes largest_buffer{UINT64_MAX};
  /// A prompt is cut into submissions of about so many multiply-adds, between which a desktop can
  /// draw. The default is a frame's time at a million million a second.
  uint64_t submission_products = uint64_t{1} << 34;
};

/// Tells a node's own lost device from a lost peer.
class DeviceLost : public Error {
 public:
  explicit DeviceLost(const std::string& message) : Error(ErrorKind::node_lost, message) {}
};

/// Takes a fraction of a second and a little of the device's memory. Products may be unknown.
DeviceLimits measure_vulkan_device(const VulkanOptions& options);

/// Its memory is out of the host's reach, so `arena` is null and `cache` is empty.
/// Any call fails with `DeviceLost` once the device is lost.
class VulkanBackend : public Backend {
 public:
  /// As `Arena`'s, with the same tiles.
  virtual void write_packed(const Piece& piece, const std::byte* packed) = 0;
  virtual void read_packed(const Piece& piece, std::byte* packed) = 0;

  /// One page of a pool, over all the node's layers and heads. These are for between Steps.
  virtual Bytes page_bytes(uint32_t pool) const = 0;
  virtual void copy_page(uint32_t pool, uint32_t from, uint32_t to) = 0;
  virtual void read_page(uint32_t pool, uint32_t page, std::span<std::byte> bytes) = 0;
  virtual void write_page(uint32_t pool, uint32_t page, std::span<const std::byte> bytes) = 0;

  /// Of the Steps with one token for each sequence, or of the others.
  virtual DeviceCounts counts(bool decoding) const = 0;
};

/// Takes all of `lay_out_on_device`'s memory, and compiles every pipeline. Fails with
/// `ErrorKind::does_not_fit` if the device refuses memory or the layout has an obstacle.
std::unique_ptr<VulkanBackend> make_vulkan_backend(const Assignment& assignment,
                                                   const VulkanOptions& options);

}  // namespace caravan
