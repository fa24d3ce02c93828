#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "formats/checkpoint.h"

namespace caravan {

/// In lower case, "none" included.
std::vector<std::string_view> recipe_names();

/// Gives each float matrix the type that llama-quantize would under that name, in any letter case.
/// The new tensors are views, which encode rows as they are read; matrices that are quantized
/// already stay as they are. An unknown recipe is a usage error.
Checkpoint quantize_checkpoint(Checkpoint checkpoint, std::string_view recipe);

/// llama.cpp's number for the recipe that gives the checkpoint's types, if one does.
std::optional<uint32_t> gguf_file_type(const Checkpoint& checkpoint);

}  // namespace caravan
