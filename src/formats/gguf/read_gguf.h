#pragma once

#include <string>

#include "base/byte_source.h"
#include "formats/checkpoint.h"

namespace caravan {

/// Opens a GGUF file of version 2 or 3, or any part of a split one. It reads only headers, and
/// leaves the vocabulary until `read_tokenizer` is called. A file without tensors gives a
/// vocabulary alone.
Checkpoint read_gguf(const Folder& folder, const std::string& file);

/// The file's tokenizer, whatever its architecture and tensor types.
Tokenizer read_gguf_tokenizer(const Folder& folder, const std::string& file);

}  // namespace caravan
