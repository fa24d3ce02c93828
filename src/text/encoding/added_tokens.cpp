#include "text/encoding/added_tokens.h"

#include <algorithm>
#include <cstdint>

#include "text/encoding/unicode.h"

namespace caravan {

AddedTokenFinder::AddedTokenFinder(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
  std::erase_if(tokens_, [](const AddedToken& token) { return token.content.empty(); });
  std::stable_sort(tokens_.begin(), tokens_.end(),
                   [](const AddedToken& a, const AddedToken& b) { return a.content < b.content; });
  for (const AddedToken& token : tokens_) first_bytes_.set(static_cast<uint8_t>(token.content[0]));
}

std::optional<AddedTokenFinder::Found> AddedTokenFinder::find(std::string_view text, size_t from,
                                                              Filter allowed) const {
  if (tokens_.empty()) return std::nullopt;
  for (size_t begin = from; begin < text.size(); ++begin) {
    if (!first_bytes_[static_cast<uint8_t>(text[begin])]) continue;
    const AddedToken* token = longest_at(text, begin, allowed);
    if (token == nullptr) continue;

    size_t end = begin + token->content.size();
    if (token->single_word && (ends_with_word_character(text.substr(0, begin)) ||
                               starts_with_word_character(text.substr(end)))) {
      begin = end - 1;
      continue;
    }
    if (token->strip_left)
      begin = from + without_trailing_space(text.substr(from, begin - from)).size();
    if (token->strip_right) end = text.size() - without_leading_space(text.substr(end)).size();
    return Found{begin, end, token->id};
  }
  return std::nullopt;
}

// Walks the sorted list like a trie: [first, last) are the tokens that go on as the text does.
const AddedToken* AddedTokenFinder::longest_at(std::string_view text, size_t begin,
                                               Filter allowed) const {
  const AddedToken* longest = nullptr;
  auto first = tokens_.begin();
  auto last = tokens_.end();
  for (size_t depth = 0; first != last && begin + depth < text.size(); ++depth) {
    const auto byte = static_cast<uint8_t>(text[begin + depth]);
    const auto byte_of = [&](const AddedToken& t) {
      return static_cast<uint8_t>(t.content[depth]);
    };
    first = std::partition_point(first, last, [&](const auto& t) { return byte_of(t) < byte; });
    last = std::partition_point(first, last, [&](const auto& t) { return byte_of(t) == byte; });
    for (; first != last && first->content.size() == depth + 1; ++first) {
      if (allowed(*first, begin)) longest = &*first;
    }
  }
  return longest;
}

}  // namespace caravan
