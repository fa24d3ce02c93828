#pragma once

#include "formats/checkpoint.h"
#include "formats/gguf/header_writer.h"
#include "formats/gguf/metadata.h"
#include "text/vocabulary.h"

// A tokenizer as GGUF keeps it, in the keys that start with `tokenizer.`.

namespace caravan::gguf {

bool has_vocabulary(const Metadata& keys);
Vocabulary read_vocabulary(const Metadata& keys);
/// Ids that end an answer, beyond the three that llama.cpp has keys for.
std::vector<TokenId> read_more_end_tokens(const Metadata& keys);

/// Writes the checkpoint's tokenizer and end tokens, or that it has none.
void write_vocabulary(const Checkpoint& checkpoint, HeaderWriter& header);

}  // namespace caravan::gguf
