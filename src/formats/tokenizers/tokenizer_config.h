#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/byte_source.h"
#include "formats/settings.h"
#include "text/encoding/definition.h"

namespace caravan {

/// An added token as Hugging Face's files describe one.
struct ListedToken {
  AddedToken token;
  bool special = false;
};

/// Reads its content and flags, but not its id.
ListedToken read_listed_token(const Settings& entry, bool special_by_default = false);

/// What the files beside a vocabulary say: tokenizer_config.json, special_tokens_map.json,
/// added_tokens.json and the chat templates. Any of them may be missing.
struct TokenizerConfig {
  std::string tokenizer_class;  ///< Without "Fast": "LlamaTokenizer".
  std::optional<bool> add_bos;
  std::optional<bool> add_eos;
  std::optional<bool> add_prefix_space;
  bool legacy = true;  ///< Whether SentencePiece's space also goes after every added token.

  std::vector<ListedToken> numbered;  ///< With their ids.
  bool numbered_lack_flags = false;   ///< They are added_tokens.json's, which has only ids.
  std::vector<AddedToken> named;      ///< Special tokens, without ids.
  /// Spellings; empty for a token that the model is said not to have.
  std::optional<std::string> bos;
  std::optional<std::string> eos;

  std::string chat_template;
  std::string tool_chat_template;

  /// Whether its class is none of a model's own, and leaves everything to the vocabulary's file.
  bool is_generic() const {
    return tokenizer_class == "PreTrainedTokenizer" || tokenizer_class == "TokenizersBackend";
  }
};

TokenizerConfig read_tokenizer_config(const Folder& folder);

/// Adds the config's tokens and settings to those of the vocabulary's own file.
void apply_tokenizer_config(const TokenizerConfig& config, TokenizerDefinition& definition);

}  // namespace caravan
