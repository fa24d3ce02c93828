#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace caravan {

/// SentencePiece's compiled normalization rules: a double-array trie over byte strings, whose
/// values point into a list of replacements.
class CharacterMap {
 public:
  /// Fails, naming `source`, if `compiled` is too short for its trie.
  CharacterMap(std::string_view compiled, const std::string& source);

  /// Appends what replaces the longest rule that `text` starts with, or else its first character.
  /// Returns how many bytes that took.
  size_t rewrite_start(std::string_view text, std::string& out) const;

 private:
  uint32_t unit(uint32_t index) const { return index < units_.size() ? units_[index] : 0; }

  std::vector<uint32_t> units_;
  std::string replacements_;  ///< Each ends in a zero byte.
};

}  // namespace caravan
