#pragma once

#include <string_view>

#include "base/byte_source.h"
#include "formats/checkpoint.h"

// The weight folders of MLC-LLM and WebLLM.

namespace caravan::mlc {

/// Whether `file` is the name of such a folder's configuration or index.
bool is_folder_file(std::string_view file);
/// Whether the names in `folder` promise such a model. Reads nothing.
bool is_model_folder(const Folder& folder);

/// The model, without its tokenizer.
Checkpoint read_model(const Folder& folder);

/// The folder's `tokenizer`, set to chat as its configuration says.
Tokenizer with_chat_settings(const Tokenizer& tokenizer, const Folder& folder);

}  // namespace caravan::mlc
