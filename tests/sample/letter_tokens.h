#pragma once

#include <memory>

#include "sample/token_index.h"
#include "text/small_vocabularies.h"

namespace caravan {

inline constexpr TokenId letter_end = 256;
inline constexpr TokenId letter_marker = 257;

/// Each byte's id is its value; then come `<|end|>`, the special `</think>`, and `words`.
inline std::shared_ptr<const TokenIndex> letter_tokens(const std::vector<std::string>& words = {}) {
  Vocabulary vocabulary = single_byte_vocabulary();
  append_token(vocabulary, "</think>", TokenType::control);
  for (const std::string& word : words) append_token(vocabulary, word);
  return std::make_shared<TokenIndex>(make_tokenizer(std::move(vocabulary)),
                                      std::vector{letter_end});
}

}  // namespace caravan
