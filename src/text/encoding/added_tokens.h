#pragma once

#include <bitset>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "base/units.h"

namespace caravan {

/// A token that is cut out of the text whole, before the rest is merged.
struct AddedToken {
  /// Where it is looked for.
  enum class Stage {
    raw,
    normalized,          ///< In the normalized text, after being normalized itself.
    already_normalized,  ///< In the normalized text, as it is.
  };

  TokenId id = 0;
  std::string content;
  Stage stage = Stage::raw;
  bool strip_left = false;  ///< It swallows the white space on that side.
  bool strip_right = false;
  bool single_word = false;  ///< It does not count inside a word.
};

/// Finds added tokens in a text: the leftmost, and of those the longest.
class AddedTokenFinder {
 public:
  struct Found {
    size_t begin;  ///< With the white space that it swallows.
    size_t end;
    TokenId id;
  };
  /// Says whether a token counts at the place where its content starts.
  using Filter = FunctionRef<bool(const AddedToken& token, size_t begin)>;

  AddedTokenFinder() = default;
  explicit AddedTokenFinder(std::vector<AddedToken> tokens);

  std::optional<Found> find(std::string_view text, size_t from, Filter allowed) const;

 private:
  const AddedToken* longest_at(std::string_view text, size_t begin, Filter allowed) const;

  std::vector<AddedToken> tokens_;  ///< Sorted by content.
  std::bitset<256> first_bytes_;
};

}  // namespace caravan
