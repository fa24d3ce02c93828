#pragma once

#include <span>
#include <string>

#include "text/tokenizer.h"

namespace caravan {

/// The tokens' spellings with spaces between, which read better in a test than ids.
inline std::string spell_tokens(const Tokenizer& tokenizer, std::span<const TokenId> tokens) {
  std::string line;
  for (const TokenId token : tokens) line += (line.empty() ? "" : " ") + tokenizer.spelling(token);
  return line;
}

/// The same for what `prompt`, plain or marked, is encoded to.
template <class Prompt>
std::string spell_encoded(const Tokenizer& tokenizer, const Prompt& prompt,
                          EncodeOptions options = {}) {
  return spell_tokens(tokenizer, tokenizer.encode(prompt, options));
}

}  // namespace caravan
