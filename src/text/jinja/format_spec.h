#pragma once

#include "text/jinja/value.h"

namespace caravan::jinja {

/// Python's format specification: `[[fill]align][sign][#][0][width][grouping][.precision][type]`.
/// A character of 0 was not given.
struct FormatSpec {
  Text fill{" "};
  char align = 0;
  char sign = 0;
  bool alternate = false;
  int64_t width = 0;
  char grouping = 0;
  std::optional<int64_t> precision;
  char type = 0;
  int64_t least_digits = 0;  ///< What `%.3d` asks for.
};

/// Takes the digits that `text` starts with, if any.
std::optional<int64_t> take_count(std::string_view& text);
/// Takes the first character of `text` if it is among `choices`; otherwise gives 0.
char take_one_of(std::string_view& text, std::string_view choices);

/// Python's `format(value, spec)`.
Text format_value(const Value& value, const Text& spec);
Text format_number(const Value& number, const FormatSpec& spec);
Text format_text(const Text& text, const FormatSpec& spec);

}  // namespace caravan::jinja
