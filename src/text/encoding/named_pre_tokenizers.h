#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/encoding/text_steps.h"

namespace caravan {

/// The pattern of tokenizer.json's ByteLevel pre-tokenizer.
inline constexpr std::string_view gpt2_pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

/// GGUF stores no patterns, only a name for a way of cutting text. This is what such names mean.
struct NamedPreTokenizer {
  std::vector<std::string_view> names;  ///< The first is the one to write.
  std::vector<std::string> patterns;    ///< Each cuts the pieces of the one before.
  bool whole_words = false;             ///< As in BpeOptions.
  bool add_bos = false;                 ///< If the file does not say.
  bool marks_spaces = false;  ///< Tokens are spelled as in SentencePiece, not in GPT-2's alphabet.

  std::vector<TextStep> steps() const;
};

/// Of those that cut alike, the one that older versions of llama.cpp know comes first.
std::span<const NamedPreTokenizer> named_pre_tokenizers();

/// Fails, naming `source` and the known names, if there is none called `name`.
const NamedPreTokenizer& pre_tokenizer_named(std::string_view name, const std::string& source);

}  // namespace caravan
