#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"
#include "text/marked_text.h"

namespace caravan {

/// What a model's tokenizer files say beside how to cut text.
struct TokenizerSettings {
  std::optional<TokenId> bos;
  std::optional<TokenId> eos;
  bool add_bos = false;
  bool add_eos = false;
  std::vector<TokenId> end_tokens;      ///< Each ends an answer: end of text, end of turn.
  std::string chat_template;            ///< Jinja; empty if the model has none.
  std::string tool_chat_template;       ///< Used instead when a request has tools, if not empty.
  std::vector<std::string> chat_stops;  ///< Text that ends a turn, where no token does.
};

struct EncodeOptions {
  bool add_special = true;    ///< Adds BOS and EOS as the model asks, but never a second BOS.
  bool parse_special = true;  ///< Whether text such as `<s>` becomes its special token.
};

/// Turns text into a model's token ids and back. Immutable and cheap to copy; any number of
/// threads may use one. Text is any bytes, and time is linear in its length.
class Tokenizer {
 public:
  struct Parts;
  Tokenizer(std::shared_ptr<const Parts> parts, TokenizerSettings settings);

  std::vector<TokenId> encode(std::string_view text, EncodeOptions options = {}) const;
  std::vector<TokenId> encode(const MarkedText& prompt, EncodeOptions options = {}) const;
  /// Valid UTF-8, special tokens included. Ids without text give nothing.
  std::string decode(std::span<const TokenId> tokens) const;

  /// One more than the highest id.
  uint32_t size() const;
  /// A token as its vocabulary spells it; empty for an id without text.
  std::string spelling(TokenId token) const;
  /// The token with that spelling.
  std::optional<TokenId> find(std::string_view spelling) const;
  /// What a token stands for in the middle of a text, which may be part of a character.
  std::string bytes(TokenId token) const;
  /// Whether it is a marker such as `</s>`, which an answer does not show.
  bool is_control(TokenId token) const;
  const TokenizerSettings& settings() const { return settings_; }
  Tokenizer with_settings(TokenizerSettings settings) const {
    return {parts_, std::move(settings)};
  }
  const Parts& parts() const { return *parts_; }

 private:
  std::shared_ptr<const Parts> parts_;
  TokenizerSettings settings_;
};

}  // namespace caravan
