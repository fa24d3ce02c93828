#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "base/error.h"
#include "program/device_layout.h"

// Drivers stay loaded and do not survive a fork, so a process that will fork should call none of
// these before.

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

/// Asks the drivers afresh, and never fails. A card that several of them offer is listed once.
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
  /// A longer product or attention is divided, since systems reset a GPU that one dispatch holds
  /// for a few seconds. Smaller parts would leave some of a large GPU idle.
  uint64_t dispatch_products = uint64_t{1} << 36;
};

/// Tells a node's own lost device from a lost peer.
class DeviceLost : public Error {
 public:
  explicit DeviceLost(const std::string& message) : Error(ErrorKind::node_lost, message) {}
};

/// Takes a fraction of a second and a little of the device's memory. Products may be unknown.
DeviceLimits measure_vulkan_device(const VulkanOptions& options);

/// Takes all of `lay_out_on_device`'s memory, and compiles every pipeline. Fails with
/// `ErrorKind::does_not_fit` if the device refuses memory or the layout has an obstacle. Once the
/// device is lost, any call fails with `DeviceLost`.
std::unique_ptr<Backend> make_vulkan_backend(const Assignment& assignment,
                                             const VulkanOptions& options);

}  // namespace caravan
