#pragma once

#include <memory>
#include <string>

#include "base/byte_source.h"
#include "formats/checkpoint.h"

namespace caravan {

/// A file in a folder, or with an empty `file` the folder itself.
struct ModelLocation {
  std::shared_ptr<const Folder> folder;
  std::string file;
};

/// Recognises a model, a bare config.json or a vocabulary by its content, and opens it. Anything
/// else fails, saying what it seems to be.
Checkpoint open_checkpoint(const ModelLocation& location);

/// The tokenizer of whatever is there, even of a model whose family Caravan cannot run.
Tokenizer open_tokenizer(const ModelLocation& location);

}  // namespace caravan
