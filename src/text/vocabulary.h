#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "text/string_list.h"
#include "text/tokenizer.h"

namespace caravan {

/// The numbers are those of GGUF and of SentencePiece.
enum class TokenType : uint8_t {
  undefined = 0,     ///< Has no text.
  normal = 1,        ///< Made by merging.
  unknown = 2,       ///< Stands for text that no token covers.
  control = 3,       ///< Special: `<s>`, `<|im_end|>`.
  user_defined = 4,  ///< Ordinary text that is cut out whole before any merging.
  unused = 5,        ///< Has no text.
  byte = 6,          ///< Spelled `<0x0A>`.
};

/// A tokenizer as plain data, in GGUF's terms; the comments name the keys in `tokenizer.ggml.`.
/// Whatever a file does not say stays empty, and gets llama.cpp's default.
struct Vocabulary {
  std::string source;  ///< The file, for messages.

  /// `model`. Kinds other than these are refused by name:
  ///  - "llama": SentencePiece. Spaces are spelled `▁`, and the pair with the best score merges.
  ///  - "gpt2": byte-level BPE. Bytes are spelled in GPT-2's alphabet, and `merges` gives the
  ///  order.
  ///  - "gemma4": spelled as in SentencePiece, but merged by `merges`.
  ///  - "bytes", which GGUF lacks: tokens are spelled as raw bytes and merge by score, or without
  ///    scores by lowest id, as in tiktoken. An empty `pre_tokenizer` leaves the text in one piece.
  std::string kind;
  std::string pre_tokenizer;  ///< `pre`
  std::string model_name;     ///< `general.name`: llama.cpp knows Phi-3's special tokens by it.

  StringList tokens;             ///< `tokens`, by id
  std::vector<float> scores;     ///< `scores`, by id
  std::vector<TokenType> types;  ///< `token_type`, by id; any number may be cast, and is checked
  StringList merges;             ///< `merges`: two spellings with a space between, first to last

  std::optional<TokenId> bos;      ///< `bos_token_id`
  std::optional<TokenId> eos;      ///< `eos_token_id`
  std::optional<TokenId> unknown;  ///< `unknown_token_id`
  /// `eot_token_id` and `eom_token_id`. Well-known ones are also found by their spelling.
  std::vector<TokenId> end_tokens;

  std::optional<bool> add_bos;           ///< `add_bos_token`
  std::optional<bool> add_eos;           ///< `add_eos_token`
  std::optional<bool> add_space_prefix;  ///< `add_space_prefix`
  bool nfc = false;                      ///< `normalizer.nfc`: text is put in Unicode's NFC first

  std::string chat_template;            ///< `tokenizer.chat_template`
  std::string tool_chat_template;       ///< `tokenizer.chat_template.tool_use`
  std::vector<std::string> chat_stops;  ///< As in TokenizerSettings.
};

/// Checks everything in `vocabulary`; a failure names its `source`.
Tokenizer make_tokenizer(Vocabulary vocabulary);

/// The reverse, for a file that llama.cpp is to load: the kind is "llama" (with scores) or "gpt2"
/// (with merges and a pre-tokenizer), and `end_tokens` leaves out `eos`. Fails if the tokenizer
/// cuts text in a way that GGUF has no name for.
Vocabulary describe_vocabulary(const Tokenizer& tokenizer);

}  // namespace caravan
