#include "text/encoding/parts.h"

#include "text/encoding/spelling.h"

namespace caravan {

void Tokenizer::Parts::append_text(TokenId token, std::string& text) const {
  const TokenType type = tokens().type(token);
  if (type == TokenType::unused || type == TokenType::undefined) return;

  const std::string_view spelled = tokens().spelling(token);
  const Decoding& decoding = pipeline.decoding;
  if (decoding.separated) text += ' ';
  if (const auto byte = type == TokenType::byte ? parse_byte_token(spelled) : std::nullopt) {
    text += static_cast<char>(*byte);
  } else if (decoding.spelled_bytes && type == TokenType::normal) {
    append_unspelled_bytes(text, spelled);
  } else {
    append_replaced(text, spelled, decoding.space, " ");
  }
}

std::string normalize_text(const TextPipeline& pipeline, TextPiece piece,
                           const std::string& source) {
  std::string normalized;
  run_text_steps(pipeline.normalizers, piece, source,
                 [&](std::string_view text) { normalized += text; });
  return normalized;
}

}  // namespace caravan
