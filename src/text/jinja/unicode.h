#pragma once

// Characters as Python's `str` classifies them.

#include "text/jinja/text.h"

namespace caravan::jinja {

bool is_space(char32_t code);
bool is_line_break(char32_t code);
bool is_letter(char32_t code);
bool is_decimal(char32_t code);
bool is_digit(char32_t code);
bool is_numeric(char32_t code);
bool is_alphanumeric(char32_t code);
/// May be part of a name.
bool is_word_character(char32_t code);
bool is_printable(char32_t code);
bool is_lower(char32_t code);
bool is_upper(char32_t code);
bool is_cased(char32_t code);

enum class Case : uint8_t { lower, upper, title, folded };

/// Puts each character in the case that `choose` gives for it and the one before it (0 at first).
Text change_case(const Text& text, FunctionRef<Case(char32_t previous, Character)> choose);
Text change_case(const Text& text, Case target);

}  // namespace caravan::jinja
