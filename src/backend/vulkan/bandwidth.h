#pragma once

#include "backend/vulkan/device.h"

namespace caravan::vulkan {

/// Bytes a second, from the quickest of a few readings of `source`; 0 if that is tiny. The first
/// word of `scratch` may change.
double measure_bandwidth(const Device& device, const DeviceBuffer& scratch,
                         const DeviceBuffer& source);

}  // namespace caravan::vulkan
