#pragma once

// Numbers to and from text, as Python writes and reads them.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace caravan::jinja {

[[noreturn]] void fail_integer_overflow();

/// The shortest text that reads back as `number`: "1.0", "1e+16", "inf".
std::string real_repr(double number);

/// With exactly `decimals` digits after the point, correctly rounded.
std::string fixed_notation(double number, int decimals);
std::string scientific_notation(double number, int decimals);

/// `int(text, base)`, in which base 0 means "as the prefix says"; nothing if that is an error.
std::optional<int64_t> parse_integer(std::string_view text, int64_t base);
/// `float(text)`; nothing if that is an error.
std::optional<double> parse_real(std::string_view text);
/// `int(number)`.
int64_t truncate_real(double number);

}  // namespace caravan::jinja
