#pragma once

#include <memory>

#include "backend/backend.h"
#include "kernels/kernel_set.h"
#include "program/layout.h"

namespace caravan {

/// `assignment` must outlive the result.
std::unique_ptr<Backend> make_cpu_backend(const Assignment& assignment, const KernelSet& kernels,
                                          const DeviceTraits& device);

}  // namespace caravan
