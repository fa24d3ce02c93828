#pragma once

// Values as text.

#include "text/jinja/value.h"

namespace caravan::jinja {

/// Python's `repr`.
Text repr(const Value& value);
/// Python's `str`, in which Undefined is empty.
Text to_text(const Value& value);
void append_text(Text& out, const Value& value);
/// `to_text` as a value; markup stays markup.
Value to_string_value(const Value& value);

/// Escapes `&`, `<`, `>` and quotes, unless the value is markup already.
Value to_markup(const Value& value);
/// What `host` takes in as a part of itself: `to_markup` for markup, else `to_string_value`.
Value to_part_of(const Value& host, const Value& value);

/// `\xe9`, `\u20ac` or `\U0001f600`.
std::string escape_sequence(char32_t code);

}  // namespace caravan::jinja
