#pragma once

#include <string>
#include <string_view>

#include "text/encoding/spelling.h"
#include "text/vocabulary.h"

namespace caravan {

inline TokenId append_token(Vocabulary& vocabulary, std::string_view spelling,
                            TokenType type = TokenType::normal, float score = 0) {
  vocabulary.tokens.push_back(spelling);
  vocabulary.types.push_back(type);
  vocabulary.scores.push_back(score);
  return vocabulary.tokens.size() - 1;
}

/// Each byte's id is its value, and 256 is `<|end|>`.
inline Vocabulary single_byte_vocabulary() {
  Vocabulary vocabulary{.source = "bytes.t", .kind = "bytes", .pre_tokenizer = "gpt-2"};
  for (int byte = 0; byte < 256; ++byte)
    append_token(vocabulary, std::string(1, static_cast<char>(byte)));
  append_token(vocabulary, "<|end|>", TokenType::control);
  return vocabulary;
}

/// Laid out like Llama 2's: `<unk>`, `<s>`, `</s>`, the bytes, and then a few pieces.
inline Vocabulary small_sentencepiece_vocabulary() {
  Vocabulary vocabulary{.source = "pieces.gguf", .kind = "llama"};
  append_token(vocabulary, "<unk>", TokenType::unknown);
  append_token(vocabulary, "<s>", TokenType::control);
  append_token(vocabulary, "</s>", TokenType::control);
  for (int byte = 0; byte < 256; ++byte) {
    append_token(vocabulary, byte_token_spelling(static_cast<uint8_t>(byte)), TokenType::byte);
  }
  for (const char* piece : {"▁", "a", "b", "▁a", "▁b", "<", "/", "s", ">", "<s"}) {
    append_token(vocabulary, piece);
  }
  return vocabulary;
}

}  // namespace caravan
