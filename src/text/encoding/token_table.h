#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"
#include "text/encoding/hash_index.h"
#include "text/vocabulary.h"

namespace caravan {

inline constexpr uint32_t max_token_count = 1U << 21;
inline constexpr Bytes max_token_size = kibibytes(4);
inline constexpr Bytes max_spellings_size = mebibytes(64);

/// Whether text turns into a token of this type by merging.
constexpr bool is_ordinary(TokenType type) {
  return type == TokenType::normal || type == TokenType::user_defined;
}

constexpr bool is_special(TokenType type) {
  return type == TokenType::control || type == TokenType::unknown;
}

/// Each token's spelling and type by id, and the ids by spelling.
class TokenTable {
 public:
  /// `source` is the file that a failure names.
  explicit TokenTable(std::string source) : source_(std::move(source)) {}

  /// Adds or replaces a token, in any order. Ids that are skipped are `unused`. Fails beyond the
  /// limits above.
  void set(uint64_t id, std::string_view spelling, TokenType type);
  void set_type(TokenId id, TokenType type) { types_[id] = type; }
  void shrink_to_fit();

  /// Among tokens that are spelled alike, the first normal one.
  std::optional<TokenId> find(std::string_view text) const;
  /// These two take any id.
  std::string_view spelling(TokenId id) const {
    if (id >= size()) return {};
    return {bytes_.data() + places_[id].begin, places_[id].size()};
  }
  TokenType type(TokenId id) const { return id < size() ? types_[id] : TokenType::unused; }

  uint32_t size() const { return static_cast<uint32_t>(places_.size()); }
  size_t longest_spelling() const { return longest_spelling_; }
  const std::string& source() const { return source_; }

 private:
  void check_limits(uint64_t id, std::string_view spelling) const;
  void enter_in_index(TokenId id);

  std::string source_;
  std::string bytes_;
  std::vector<Range> places_;  ///< In `bytes_`.
  std::vector<TokenType> types_;
  HashIndex index_;
  size_t indexed_count_ = 0;
  size_t longest_spelling_ = 0;
};

}  // namespace caravan
