#pragma once

#include <string>

#include "base/byte_source.h"
#include "formats/checkpoint.h"

// Models as transformers saves them. Neither function here reads the tokenizer.

namespace caravan {

/// The model of a folder with config.json and safetensors: see `read_shards` for what `file` picks.
Checkpoint read_hf_model(const Folder& folder, const std::string& file);

/// Whether `file` is a config.json, under any name. Fails if it starts as JSON but is not.
bool is_hf_config(const ByteSource& file);

/// The shape that a config.json describes, without tensors.
Checkpoint read_bare_config(const ByteSource& file);

}  // namespace caravan
