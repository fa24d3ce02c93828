#include "text/detokenizer.h"

#include "base/utf8.h"
#include "text/encoding/parts.h"

namespace caravan {

Detokenizer::Detokenizer(Tokenizer tokenizer, std::span<const TokenId> preceding,
                         DecodeOptions options)
    : tokenizer_(std::move(tokenizer)),
      options_(options),
      spaces_to_drop_(tokenizer_.parts().pipeline.decoding.dropped_spaces) {
  // Up to three bytes wait from before, a space may be added, and any byte may grow into U+FFFD.
  const size_t most_bytes = 4 + tokenizer_.parts().tokens().longest_spelling();
  pending_.reserve(most_bytes);
  chunk_.reserve(3 * most_bytes);
  for (const TokenId token : preceding) push(token);
}

std::string_view Detokenizer::push(TokenId token) {
  chunk_.clear();
  if (options_.show_special || !tokenizer_.is_control(token)) {
    tokenizer_.parts().append_text(token, pending_);
  }

  std::string_view rest = pending_;
  for (; spaces_to_drop_ > 0 && rest.starts_with(' '); --spaces_to_drop_) rest.remove_prefix(1);
  if (!rest.empty()) spaces_to_drop_ = 0;
  while (!rest.empty()) {
    const Utf8Character character = first_character(rest);
    if (character.state == Utf8Character::State::incomplete) break;
    append_utf8(chunk_, character.code);
    rest.remove_prefix(character.length);
  }
  pending_.erase(0, pending_.size() - rest.size());
  return chunk_;
}

std::string_view Detokenizer::finish() {
  chunk_.clear();
  if (!pending_.empty()) append_utf8(chunk_, replacement_character);
  pending_.clear();
  return chunk_;
}

}  // namespace caravan
