#pragma once

// Text here is any bytes: those that are not UTF-8 pass through unchanged.

#include <cstddef>
#include <string>
#include <string_view>

namespace caravan {

enum class UnicodeForm { nfc, nfd, nfkc, nfkd };

std::string to_unicode_form(std::string_view text, UnicodeForm form);
std::string to_lowercase(std::string_view text);

/// How many of the first bytes of `text` are valid UTF-8.
size_t valid_utf8_length(std::string_view text);

std::string_view without_leading_space(std::string_view text);
std::string_view without_trailing_space(std::string_view text);

/// Whether the character at that end is a letter, mark, digit or underscore.
bool starts_with_word_character(std::string_view text);
bool ends_with_word_character(std::string_view text);

}  // namespace caravan
