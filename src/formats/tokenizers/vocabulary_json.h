#pragma once

#include <string>

#include "base/byte_source.h"
#include "text/encoding/definition.h"

namespace caravan {

// These stream their file: Gemma's 33 MB would take 200 MB as a JSON document.

/// Puts a tokenizer.json's `model.vocab` and `model.merges` into `definition`, and returns the
/// rest of the file as JSON text.
std::string stream_tokenizer_json(const ByteSource& file, TokenizerDefinition& definition);

/// Puts the tokens of a vocab.json into `definition`.
void stream_vocab_json(const ByteSource& file, TokenizerDefinition& definition);

}  // namespace caravan
