#pragma once

#include <compare>
#include <initializer_list>
#include <vector>

namespace caravan::grammar {

inline constexpr char32_t last_character = 0x10FFFF;

struct CharacterRange {
  char32_t first;
  char32_t last;
  auto operator<=>(const CharacterRange&) const = default;
};

/// Code points that UTF-8 cannot hold.
inline constexpr CharacterRange surrogates{0xD800, 0xDFFF};

/// Unicode code points.
class CharacterSet {
 public:
  CharacterSet() = default;
  CharacterSet(std::initializer_list<CharacterRange> ranges) : CharacterSet(std::vector(ranges)) {}
  /// They may overlap, and come in any order.
  explicit CharacterSet(std::vector<CharacterRange> ranges);
  static CharacterSet all() { return {{0, last_character}}; }

  CharacterSet complement() const;
  CharacterSet without(const CharacterSet& other) const;
  bool contains(char32_t character) const;
  /// Ascending, with gaps between them.
  const std::vector<CharacterRange>& ranges() const { return ranges_; }

 private:
  std::vector<CharacterRange> ranges_;
};

}  // namespace caravan::grammar
