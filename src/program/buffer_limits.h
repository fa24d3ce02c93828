#pragma once

#include "base/fields.h"
#include "base/units.h"

namespace caravan {

/// What a GPU allows. The defaults are the least that Vulkan promises.
struct BufferLimits {
  Bytes largest_buffer = mebibytes(128);  ///< That a shader may see, in one allocation.
  uint32_t allocations = 4096;
  CARAVAN_FIELDS(largest_buffer, allocations)
};

}  // namespace caravan
