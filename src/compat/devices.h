#pragma once

#include "compat/line.h"

// What the other engines' flags for GPUs and for several devices become.

namespace caravan::compat {

/// Whether Caravan's `--device` takes this for one or more GPUs.
bool is_own_gpu_name(std::string_view device);
/// The flag names a device in its engine's terms, such as `cuda:0`, `CUDA0,CUDA1` or `none`.
void choose_device(Line& line, const Given& given);
/// It gives the index of a Vulkan device, or -1 for the CPU.
void choose_vulkan_index(Line& line, const Given& given);
/// It tunes how GPUs are used.
void tune_gpus(Line& line, const Given& given);
/// The model is cut into so many parts within each layer and across the layers. Either may be null.
void spread_over_devices(Line& line, const Given* tensor_parts, const Given* pipeline_stages);

}  // namespace caravan::compat
