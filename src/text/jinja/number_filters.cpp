#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "text/jinja/builtins.h"
#include "text/jinja/numbers.h"
#include "text/jinja/operators.h"

namespace caravan::jinja {
namespace {

std::optional<double> as_real(const Value& value) {
  value.require_defined();
  if (value.is_string()) return parse_real(value.view());
  return value.is_number() ? std::optional(value.real()) : std::nullopt;
}

Value abs_filter(const Value& value) {
  if (value.is(Kind::real)) return std::fabs(value.real());
  return value.integer() < 0 ? negate(value) : Value(value.integer());
}

Value float_filter(const Value& value, const Arguments& arguments) {
  const Value fallback = arguments.only({"default", 0.0});
  const std::optional<double> number = as_real(value);
  return number ? *number : fallback;
}

Value int_filter(const Value& value, const Arguments& arguments) {
  const auto [fallback, base] = arguments.bind({{"default", 0}, {"base", 10}});
  if (value.is(Kind::huge_integer)) return value;
  if (value.is_integer()) return value.integer();
  if (value.is_string() && base.is_integer()) {
    if (const std::optional<int64_t> whole = parse_integer(value.view(), base.integer()))
      return *whole;
  }
  const std::optional<double> number = as_real(value);
  return number && std::isfinite(*number) ? truncate_real(*number) : fallback;
}

/// Ties go to the even neighbour, as in Python.
Value round_to_nearest(const Value& number, int64_t digits) {
  constexpr int64_t finest_digit = 324;
  if (digits < 0) {
    const double unit = std::pow(10.0, -static_cast<double>(std::max<int64_t>(digits, -308)));
    const double rounded = std::nearbyint(number.real() / unit) * unit;
    return number.is(Kind::real) ? Value(rounded) : Value(truncate_real(rounded));
  }
  if (!number.is(Kind::real)) return number.integer();
  // Through decimal text, since scaling would round twice.
  const auto decimals = static_cast<int>(std::min(digits, finest_digit));
  return parse_real(fixed_notation(number.real(), decimals)).value_or(0);
}

Value round_filter(const Value& value, const Arguments& arguments) {
  const auto [precision, method] = arguments.bind({{"precision", 0}, {"method", "common"}});
  if (method.view() == "common") {
    if (!precision.is(Kind::none)) return round_to_nearest(value, precision.integer());
    return value.is(Kind::real) ? truncate_real(std::nearbyint(value.real())) : value.integer();
  }
  if (method.view() != "ceil" && method.view() != "floor") {
    fail("the filter 'round' takes the method 'common', 'ceil' or 'floor'");
  }
  const double scale = std::pow(10.0, precision.real());
  const double scaled = value.real() * scale;
  const double whole = method.view() == "ceil" ? std::ceil(scaled) : std::floor(scaled);
  return (whole + 0.0) / scale;  // Python goes through an integer, which has no -0.
}

Value filesizeformat_filter(const Value& value, const Arguments& arguments) {
  const bool binary = arguments.only({"binary", false}).truthy();
  const std::optional<double> bytes = as_real(value);
  if (!bytes) value.reject("a number");
  const double base = binary ? 1024 : 1000;
  if (*bytes == 1) return "1 Byte";
  if (*bytes < base) return Text(fmt::format("{} Bytes", truncate_real(*bytes)));
  std::string_view prefixes = binary ? "KMGTPEZY" : "kMGTPEZY";
  double next_unit = base * base;
  while (prefixes.size() > 1 && *bytes >= next_unit) {
    prefixes.remove_prefix(1);
    next_unit *= base;
  }
  return Text(fmt::format("{} {}{}B", fixed_notation(base * *bytes / next_unit, 1), prefixes[0],
                          binary ? "i" : ""));
}

}  // namespace

Builtins number_filters() {
  static constexpr Builtin table[] = {
      {"abs", without_arguments<abs_filter>},
      {"filesizeformat", filesizeformat_filter},
      {"float", float_filter},
      {"int", int_filter},
      {"round", round_filter},
  };
  return table;
}

}  // namespace caravan::jinja
