#pragma once

#include <string>

#include "base/byte_source.h"
#include "formats/hf/safetensors.h"

// Which of a folder's safetensors files make up its model.

namespace caravan {

inline constexpr std::string_view shard_index_file = "model.safetensors.index.json";

/// Whether the names in `folder` promise weights in Hugging Face's safetensors. Reads nothing.
bool has_shards(const Folder& folder);

/// The tensors of `model.safetensors`, or else of the shards that the index lists, or else of the
/// only set of numbered shards or the only file. If `file` is not empty, those of that file and its
/// fellow shards. Fails, naming it, if a shard is missing.
RawTensors read_shards(const Folder& folder, const std::string& file);

}  // namespace caravan
