#pragma once

#include <string_view>

#include "formats/hf/safetensors.h"
#include "formats/hf/tensor_names.h"

namespace caravan {

/// Adds all of `raw` to `tensors`, under the same names, with one output in each row: what `family`
/// stores transposed is turned, and gpt-oss's `X_blocks` and `X_scales` become `X` in MXFP4. All
/// else must be F32, F16 or BF16.
void add_stored_tensors(const RawTensors& raw, std::string_view family, NamedTensors& tensors);

}  // namespace caravan
