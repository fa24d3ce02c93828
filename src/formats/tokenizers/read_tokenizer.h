#pragma once

#include <optional>
#include <string>

#include "base/byte_source.h"
#include "text/tokenizer.h"

namespace caravan {

/// Whether `folder` has a file that `read_tokenizer` would read. Reads nothing.
bool has_tokenizer(const Folder& folder);

/// The tokenizer of a Hugging Face folder, from the first there is of `tokenizer.json`,
/// `tokenizer.model` (SentencePiece or tiktoken), `*.tiktoken`, and `vocab.json` with `merges.txt`.
/// Special tokens and chat templates come from the files beside it.
Tokenizer read_tokenizer(const Folder& folder);

/// The same from one file, which is recognised by its content. Nothing if it is of no such kind.
std::optional<Tokenizer> read_tokenizer_file(const Folder& folder, const std::string& file);

}  // namespace caravan
