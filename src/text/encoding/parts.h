#pragma once

#include <string>

#include "text/encoding/definition.h"
#include "text/tokenizer.h"

namespace caravan {

struct Tokenizer::Parts {
  Bpe bpe;
  TextPipeline pipeline;
  /// Also holds the special tokens of the next stage, for prompts with literal ranges.
  AddedTokenFinder in_raw_text;
  AddedTokenFinder in_normalized_text;

  const TokenTable& tokens() const { return bpe.tokens(); }
  /// Appends the bytes that a token stands for: at most one more than its spelling has.
  void append_text(TokenId token, std::string& text) const;
};

/// `piece` after the pipeline's normalizers.
std::string normalize_text(const TextPipeline& pipeline, TextPiece piece,
                           const std::string& source);

}  // namespace caravan
