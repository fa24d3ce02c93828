#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace caravan {

inline constexpr char32_t replacement_character = 0xFFFD;

struct Utf8Character {
  enum class State { valid, invalid, incomplete };

  char32_t code;  ///< U+FFFD unless valid.
  size_t length;  ///< At least 1. For bad bytes, the "maximal subpart" that one U+FFFD replaces.
  State state;    ///< `incomplete`: the text ends inside a character that may yet be valid.
};

/// Reads the character that `text`, which must not be empty, starts with.
Utf8Character first_character(std::string_view text);
void append_utf8(std::string& text, char32_t code);
/// `text` with U+FFFD in place of whatever is not UTF-8.
std::string repair_utf8(std::string_view text);

/// A text file as editors save it, in UTF-8: drops a byte-order mark and converts from the UTF-16
/// that one announces. Line ends stay as they are.
std::string decode_text(std::string bytes);

/// Outside text made fit for a message: one short line, without control characters.
std::string printable(std::string_view text, size_t max_length = 80);

}  // namespace caravan
