#include "text/encoding/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "base/utf8.h"

namespace caravan {
namespace {

using CodePoints = std::vector<utf8proc_int32_t>;

bool is_ascii_byte(char byte) { return static_cast<uint8_t>(byte) < 0x80; }

Utf8Character final_character(std::string_view text) {
  for (size_t length = 1; length <= std::min<size_t>(4, text.size()); ++length) {
    const Utf8Character character = first_character(text.substr(text.size() - length));
    if (character.state == Utf8Character::State::valid && character.length == length) {
      return character;
    }
  }
  return {replacement_character, 1, Utf8Character::State::invalid};
}

utf8proc_category_t unicode_category(char32_t code) {
  return utf8proc_category(static_cast<utf8proc_int32_t>(code));
}

bool is_unicode_space(char32_t code) {
  const utf8proc_category_t category = unicode_category(code);
  return (code >= '\t' && code <= '\r') || code == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

bool is_unicode_word_character(char32_t code) {
  const utf8proc_category_t category = unicode_category(code);
  const bool joiner = code == 0x200C || code == 0x200D;
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
         category == UTF8PROC_CATEGORY_PC || joiner;
}

void append_decomposition(CodePoints& codes, char32_t code, bool compatible) {
  std::array<utf8proc_int32_t, 18> parts{};  // The longest, that of U+FDFA.
  const int options = UTF8PROC_DECOMPOSE | (compatible ? UTF8PROC_COMPAT : 0);
  const auto count =
      utf8proc_decompose_char(static_cast<utf8proc_int32_t>(code), parts.data(), parts.size(),
                              static_cast<utf8proc_option_t>(options), nullptr);
  codes.insert(codes.end(), parts.begin(), parts.begin() + count);
}

// utf8proc's own ordering takes quadratic time on a long run of marks.
void order_combining_marks(CodePoints& codes) {
  const auto order = [](auto code) { return utf8proc_get_property(code)->combining_class; };
  for (auto run = codes.begin(); run != codes.end();) {
    const auto end = std::find_if(run + 1, codes.end(), [&](auto c) { return order(c) == 0; });
    if (end - run > 1)
      std::stable_sort(run, end, [&](auto a, auto b) { return order(a) < order(b); });
    run = end;
  }
}

// Moves decomposed characters to the end of `text`.
void flush_decomposed(CodePoints& codes, bool compose, std::string& text) {
  order_combining_marks(codes);
  if (compose && codes.size() > 1) {
    codes.resize(static_cast<size_t>(utf8proc_normalize_utf32(
        codes.data(), std::ssize(codes),
        static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE))));
  }
  for (const utf8proc_int32_t code : codes) append_utf8(text, static_cast<char32_t>(code));
  codes.clear();
}

}  // namespace

std::string to_unicode_form(std::string_view text, UnicodeForm form) {
  const bool compose = form == UnicodeForm::nfc || form == UnicodeForm::nfkc;
  const bool compatible = form == UnicodeForm::nfkc || form == UnicodeForm::nfkd;
  std::string normal;
  normal.reserve(text.size());
  CodePoints codes;
  while (!text.empty()) {
    const Utf8Character character = first_character(text);
    // ASCII never changes unless something else follows, and never joins what precedes it.
    const bool settled = is_ascii_byte(text[0]) && (text.size() == 1 || is_ascii_byte(text[1]));
    if (settled || character.state != Utf8Character::State::valid) {
      if (!codes.empty()) flush_decomposed(codes, compose, normal);
      normal.append(text, 0, character.length);
    } else {
      append_decomposition(codes, character.code, compatible);
    }
    text.remove_prefix(character.length);
  }
  flush_decomposed(codes, compose, normal);
  return normal;
}

std::string to_lowercase(std::string_view text) {
  std::string lower;
  while (!text.empty()) {
    const Utf8Character character = first_character(text);
    if (character.state != Utf8Character::State::valid) {
      lower.append(text, 0, character.length);
    } else if (character.code == U'İ') {
      lower += "i\u0307";  // The one letter that becomes two.
    } else {
      const auto code = static_cast<utf8proc_int32_t>(character.code);
      append_utf8(lower, static_cast<char32_t>(utf8proc_tolower(code)));
    }
    text.remove_prefix(character.length);
  }
  return lower;
}

size_t valid_utf8_length(std::string_view text) {
  size_t length = 0;
  while (length < text.size()) {
    if (is_ascii_byte(text[length])) {
      ++length;
      continue;
    }
    const Utf8Character character = first_character(text.substr(length));
    if (character.state != Utf8Character::State::valid) break;
    length += character.length;
  }
  return length;
}

std::string_view without_leading_space(std::string_view text) {
  while (!text.empty() && is_unicode_space(first_character(text).code)) {
    text.remove_prefix(first_character(text).length);
  }
  return text;
}

std::string_view without_trailing_space(std::string_view text) {
  while (!text.empty() && is_unicode_space(final_character(text).code)) {
    text.remove_suffix(final_character(text).length);
  }
  return text;
}

bool starts_with_word_character(std::string_view text) {
  return !text.empty() && is_unicode_word_character(first_character(text).code);
}

bool ends_with_word_character(std::string_view text) {
  return !text.empty() && is_unicode_word_character(final_character(text).code);
}

}  // namespace caravan
