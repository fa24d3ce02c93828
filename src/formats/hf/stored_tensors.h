#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/hf/safetensors.h"
#include "formats/hf/tensor_names.h"

namespace caravan {

/// Adds all of `raw` to `tensors`, under the same names, with one output in each row: what `family`
/// stores transposed is turned, and gpt-oss's `X_blocks` and `X_scales` become `X` in MXFP4. All
/// else must be F32, F16 or BF16.
void add_stored_tensors(const RawTensors& raw, std::string_view family, NamedTensors& tensors);

/// Fails because `raw` is not as `expected`, which follows "must be".
[[noreturn]] void refuse_stored(std::string_view name, const RawTensor& raw,
                                std::string_view expected);

/// Fails unless `raw` is F32, F16 or BF16.
WeightType float_type_of(std::string_view name, const RawTensor& raw);

/// "X." for each tensor that is named X, a dot and `ending`.
std::vector<std::string> stems_of(const RawTensors& raw, std::string_view ending);

}  // namespace caravan
