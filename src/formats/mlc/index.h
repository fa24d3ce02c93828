#pragma once

#include "base/byte_source.h"
#include "formats/hf/safetensors.h"

namespace caravan::mlc {

inline constexpr const char* index_files[] = {"tensor-cache.json", "ndarray-cache.json"};

/// The tensors that the folder's index lists, each checked to lie inside its shard. Their `dtype`
/// is what is stored, in safetensors' words: "U32", "F32", "F16" or "BF16".
RawTensors read_index(const Folder& folder);

}  // namespace caravan::mlc
