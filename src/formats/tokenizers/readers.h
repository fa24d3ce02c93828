#pragma once

// One reader for each kind of file. Each applies the config, since it alone knows which of the
// config's settings its file overrules.

#include <optional>

#include "base/byte_source.h"
#include "formats/tokenizers/tokenizer_config.h"
#include "text/encoding/definition.h"

namespace caravan {

/// Nothing if `file` is JSON without a tokenizer's `model`.
std::optional<TokenizerDefinition> define_from_tokenizer_json(const ByteSource& file,
                                                              const TokenizerConfig& config);
TokenizerDefinition define_from_sentencepiece(const ByteSource& file,
                                              const TokenizerConfig& config);
TokenizerDefinition define_from_tiktoken(const ByteSource& file, const TokenizerConfig& config);
TokenizerDefinition define_from_vocab_and_merges(const ByteSource& vocab, const ByteSource& merges,
                                                 const TokenizerConfig& config);

}  // namespace caravan
