#pragma once

#include <span>
#include <string>
#include <string_view>

#include "text/tokenizer.h"

namespace caravan {

struct DecodeOptions {
  bool show_special = false;  ///< Whether control tokens such as `</s>` give their text.
};

/// Turns tokens into text as they arrive. Every chunk is valid UTF-8, with U+FFFD for bad bytes,
/// and lasts until the next call. Only the constructor allocates.
class Detokenizer {
 public:
  /// Gives the text that follows `preceding`. SentencePiece puts a space before a text's first
  /// word; that one is dropped, so it stays if `preceding` has any text.
  Detokenizer(Tokenizer tokenizer, std::span<const TokenId> preceding, DecodeOptions options = {});

  /// The characters that `token` completes. An id without text gives nothing.
  std::string_view push(TokenId token);
  /// U+FFFD if the last token ended inside a character, and otherwise nothing.
  std::string_view finish();

 private:
  Tokenizer tokenizer_;
  DecodeOptions options_;
  uint32_t spaces_to_drop_;
  std::string pending_;  ///< Between calls, the start of a character.
  std::string chunk_;
};

}  // namespace caravan
