#pragma once

#include <memory>

#include "backend/backend.h"
#include "kernels/kernel_set.h"
#include "program/layout.h"

namespace caravan {

/// `assignment` must outlive the result. Weights that it streams go into `stream_folder`.
std::unique_ptr<Backend> make_cpu_backend(const Assignment& assignment, const KernelSet& kernels,
                                          const DeviceTraits& device,
                                          const std::string& stream_folder = {});

}  // namespace caravan
