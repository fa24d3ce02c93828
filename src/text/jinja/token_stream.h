#pragma once

#include "text/jinja/lexer.h"

namespace caravan::jinja {

/// A parser's place among the tokens. A `word` is a name or a symbol.
class TokenStream {
 public:
  /// Keeps `line` at the line of the next token.
  TokenStream(MeteredVector<Token> tokens, uint32_t& line);

  const Token& peek(size_t ahead = 0) const;
  const Token& take();

  bool at(Token::Type type) const { return peek().type == type; }
  bool at(std::string_view word, size_t ahead = 0) const;
  /// Takes the word if it is next.
  bool accept(std::string_view word);
  void expect(std::string_view word);
  /// `description` reads like "a name".
  const Token& expect(Token::Type type, std::string_view description);
  [[noreturn]] void reject(std::string_view description) const;

  /// How many tokens have been taken.
  size_t position() const { return position_; }
  /// Whether a token taken from `start` on is this variable.
  bool mentioned_since(size_t start, std::string_view variable) const;

 private:
  MeteredVector<Token> tokens_;
  uint32_t& line_;
  size_t position_ = 0;
};

}  // namespace caravan::jinja
