#pragma once

#include <span>

#include "backend/backend.h"
#include "kernels/kernel_set.h"
#include "os/thread_pool.h"

namespace caravan::cpu {

/// Times the kernel set's probes on all threads, reading `memory`, and gives the median of a few
/// tries.
DeviceLimits measure_limits(const KernelSet& kernels, ThreadPool& pool,
                            std::span<const std::byte> memory);

}  // namespace caravan::cpu
