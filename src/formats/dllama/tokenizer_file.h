#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/byte_source.h"
#include "text/tokenizer.h"

namespace caravan::dllama {

/// Whether `file` is a `.t` file of any generation.
bool is_tokenizer_file(const ByteSource& file);

Tokenizer read_tokenizer_file(const ByteSource& file);

/// What reads the tokenizer of the `.m` file `model`; null if the folder has none. That is the file
/// with the model's name, or else the only one whose size suits `vocabulary_size`. Where there is
/// no such file, or several, reading fails and lists them.
std::function<Tokenizer()> tokenizer_beside(const std::shared_ptr<const Folder>& folder,
                                            const std::string& model, uint32_t vocabulary_size);

}  // namespace caravan::dllama
