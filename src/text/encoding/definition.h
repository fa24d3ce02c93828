#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "text/encoding/added_tokens.h"
#include "text/encoding/bpe.h"
#include "text/encoding/text_steps.h"
#include "text/tokenizer.h"

namespace caravan {

inline constexpr size_t max_added_tokens = 1U << 18;

/// How a token's spelling turns back into text.
struct Decoding {
  bool spelled_bytes = false;   ///< Normal tokens are in GPT-2's alphabet.
  bool byte_tokens = false;     ///< `<0x0A>` is a byte even where its type does not say so.
  std::string space;            ///< Stands for a space; empty if nothing does.
  bool separated = false;       ///< A space goes before every token.
  uint32_t dropped_spaces = 0;  ///< How many spaces the start of a text loses.
};

/// All that happens to text around the merging, in order.
struct TextPipeline {
  std::vector<TextStep> normalizers;  ///< These do not split.
  std::vector<TextStep> pre_tokenizers;
  std::string pre_tokenizer_name;  ///< GGUF's, if that is where the steps came from.
  /// What `add_bos` and `add_eos` add, where a file lists that: it may be several tokens.
  std::vector<TokenId> opening;
  std::vector<TokenId> closing;
  Decoding decoding;
};

/// A tokenizer while a file is being read.
struct TokenizerDefinition {
  explicit TokenizerDefinition(std::string source) : tokens(std::move(source)) {}

  /// Lists an added token, and enters it in `tokens` as a control or user-defined one.
  void add_token(AddedToken token, bool special);

  TokenTable tokens;
  std::optional<SpelledMerges> merges;
  BpeOptions bpe;
  std::vector<AddedToken> added;  ///< Of two with one id, the later counts.
  TextPipeline pipeline;
  TokenizerSettings settings;
};

/// Checks the definition, and adds EOS and the well-known ends of a turn to its end tokens.
Tokenizer build_tokenizer(TokenizerDefinition definition);

}  // namespace caravan
