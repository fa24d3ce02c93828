#pragma once

#include "kernels/kernel_set.h"
#include "plan/resources.h"

namespace caravan {

/// Times the real kernels on so many threads, for 40 ms or twice that. It takes 4 MiB and 128 KiB a
/// thread meanwhile, which is within the margin of any plan.
NodeSpeed measure_speed(const KernelSet& kernels, uint32_t threads);

}  // namespace caravan
