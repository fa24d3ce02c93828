#include "text/encoding/token_table.h"

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "base/utf8.h"

namespace caravan {

void TokenTable::set(uint64_t id, std::string_view spelling, TokenType type) {
  check_limits(id, spelling);
  const auto token = static_cast<TokenId>(id);
  if (token >= size()) {
    places_.resize(token + 1);
    types_.resize(token + 1, TokenType::unused);
  }
  const auto begin = static_cast<uint32_t>(bytes_.size());
  bytes_ += spelling;
  places_[token] = {begin, static_cast<uint32_t>(bytes_.size())};
  types_[token] = type;
  longest_spelling_ = std::max(longest_spelling_, spelling.size());

  if (indexed_count_ < index_.capacity()) return enter_in_index(token);
  // With room to spare, or a file that renames its tokens would have it rebuilt for each.
  index_ = HashIndex(size() + size() / 4);
  indexed_count_ = 0;
  for (TokenId each = 0; each < size(); ++each) enter_in_index(each);
}

void TokenTable::shrink_to_fit() {
  bytes_.shrink_to_fit();
  places_.shrink_to_fit();
  types_.shrink_to_fit();
}

std::optional<TokenId> TokenTable::find(std::string_view text) const {
  const uint32_t found = index_.find(std::hash<std::string_view>()(text),
                                     [&](TokenId id) { return spelling(id) == text; });
  if (found == HashIndex::vacant) return std::nullopt;
  return found;
}

void TokenTable::check_limits(uint64_t id, std::string_view spelling) const {
  if (id >= max_token_count) {
    fail("{} has the token id {}, but ids must be under {}. Download the tokenizer again.", source_,
         id, max_token_count);
  }
  if (spelling.size() > max_token_size.count) {
    fail("{}: token {} (\"{}\") is over the limit of {}. Download the tokenizer again.", source_,
         id, printable(spelling, 20), to_string(max_token_size));
  }
  if (bytes_.size() + spelling.size() > max_spellings_size.count) {
    fail("{}: its tokens take more than the limit of {}. Download the tokenizer again.", source_,
         to_string(max_spellings_size));
  }
}

void TokenTable::enter_in_index(TokenId id) {
  const std::string_view text = spelling(id);
  if (text.empty()) return;
  uint32_t& slot = index_.slot(std::hash<std::string_view>()(text),
                               [&](TokenId other) { return spelling(other) == text; });
  if (slot == HashIndex::vacant) {
    slot = id;
    ++indexed_count_;
  } else if (type(slot) != TokenType::normal && type(id) == TokenType::normal) {
    slot = id;
  }
}

}  // namespace caravan
