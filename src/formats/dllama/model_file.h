#pragma once

#include <memory>
#include <string>

#include "base/byte_source.h"
#include "formats/checkpoint.h"

namespace caravan::dllama {

/// Whether `file` is a `.m` file of any generation. The first had no magic, and is known only by
/// a size that fits its header.
bool is_model_file(const ByteSource& file);

/// Opens the `.m` file `name`. Its tokenizer is the `.t` file beside it: see `tokenizer_beside`.
Checkpoint open_model_file(const std::shared_ptr<const Folder>& folder, const std::string& name);

}  // namespace caravan::dllama
