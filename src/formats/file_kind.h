#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/byte_source.h"

// What a file is, to judge by its first bytes: above all, when it is not what its name says.

namespace caravan {

inline constexpr std::string_view pickle_cure =
    "Caravan does not read pickles, which can run code. Download the model as safetensors or GGUF, "
    "or load it in transformers and write it with save_pretrained.";

/// The first kibibyte of `file`, or all that it has.
std::string file_start(const ByteSource& file);

/// Whether `start` begins a JSON object, in any encoding that `decode_text` knows.
bool starts_json_object(const std::string& start);

/// Fails, saying what `file` seems to be in place of `expected` ("a safetensors file"), and the
/// cure.
[[noreturn]] void refuse_file(const ByteSource& file, std::string_view expected);

/// A view of `folder` in which opening a failed download (an empty file, a web page, a Git LFS
/// pointer) fails by that name, before any parser can stumble over it.
std::shared_ptr<const Folder> screen_downloads(std::shared_ptr<const Folder> folder);

}  // namespace caravan
