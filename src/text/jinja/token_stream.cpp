#include "text/jinja/token_stream.h"

#include <algorithm>

#include "base/error.h"
#include "base/utf8.h"

namespace caravan::jinja {

TokenStream::TokenStream(MeteredVector<Token> tokens, uint32_t& line)
    : tokens_(std::move(tokens)), line_(line) {
  line_ = peek().line;
}

const Token& TokenStream::peek(size_t ahead) const {
  return tokens_[std::min(position_ + ahead, tokens_.size() - 1)];
}

const Token& TokenStream::take() {
  const Token& token = peek();
  ++position_;
  line_ = peek().line;
  return token;
}

bool TokenStream::at(std::string_view word, size_t ahead) const {
  const Token& token = peek(ahead);
  return (token.type == Token::Type::name || token.type == Token::Type::symbol) &&
         token.text == word;
}

bool TokenStream::accept(std::string_view word) {
  if (!at(word)) return false;
  take();
  return true;
}

void TokenStream::expect(std::string_view word) {
  if (!accept(word)) reject(fmt::format("'{}'", word));
}

const Token& TokenStream::expect(Token::Type type, std::string_view description) {
  if (!at(type)) reject(description);
  return take();
}

void TokenStream::reject(std::string_view description) const {
  if (at(Token::Type::end)) fail("the template ends where {} is expected", description);
  fail("found '{}' where {} is expected", printable(peek().text, 40), description);
}

bool TokenStream::mentioned_since(size_t start, std::string_view variable) const {
  spend((position_ - start) / 8);
  for (size_t i = start; i < position_; ++i) {
    const bool named = tokens_[i].type == Token::Type::name && tokens_[i].text == variable;
    if (named && tokens_[i - 1].text != "." && tokens_[i + 1].text != "=") return true;
  }
  return false;
}

}  // namespace caravan::jinja
