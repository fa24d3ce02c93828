#include "text/jinja/operators.h"

#include <array>
#include <cmath>

#include "base/error.h"
#include "text/jinja/compare.h"
#include "text/jinja/format.h"
#include "text/jinja/numbers.h"
#include "text/jinja/repr.h"

namespace caravan::jinja {
namespace {

int64_t integer_product(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail_integer_overflow();
  return product;
}

int64_t integer_power(int64_t base, int64_t exponent) {
  int64_t result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) result = integer_product(result, base);
    if (exponent > 1) base = integer_product(base, base);
  }
  return result;
}

/// The quotient rounds down, so the remainder takes the divisor's sign.
int64_t integer_division(Operator operation, int64_t a, int64_t b) {
  if (b == -1) return operation == Operator::modulo ? 0 : integer_product(a, b);
  const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
  if (operation == Operator::modulo) return rounded_up ? a % b + b : a % b;
  return rounded_up ? a / b - 1 : a / b;
}

int64_t integer_arithmetic(Operator operation, int64_t a, int64_t b) {
  int64_t result = 0;
  switch (operation) {
    case Operator::add:
      if (__builtin_add_overflow(a, b, &result)) fail_integer_overflow();
      return result;
    case Operator::subtract:
      if (__builtin_sub_overflow(a, b, &result)) fail_integer_overflow();
      return result;
    case Operator::multiply: return integer_product(a, b);
    case Operator::power: return integer_power(a, b);
    default: return integer_division(operation, a, b);
  }
}

double real_division(Operator operation, double a, double b) {
  const double truncated = std::fmod(a, b);
  const bool rounded_up = truncated != 0 && (truncated < 0) != (b < 0);
  if (operation == Operator::modulo) {
    return std::copysign(rounded_up ? truncated + b : truncated, b);
  }
  return std::copysign(std::round((a - truncated) / b - (rounded_up ? 1 : 0)), a / b);
}

double real_power(double base, double exponent) {
  const double result = std::pow(base, exponent);
  if (!std::isfinite(result) && std::isfinite(base) && std::isfinite(exponent)) {
    fail("{} ** {} has no finite real value", real_repr(base), real_repr(exponent));
  }
  return result;
}

double real_arithmetic(Operator operation, double a, double b) {
  switch (operation) {
    case Operator::add: return a + b;
    case Operator::subtract: return a - b;
    case Operator::multiply: return a * b;
    case Operator::divide: return a / b;
    case Operator::power: return real_power(a, b);
    default: return real_division(operation, a, b);
  }
}

Value number_arithmetic(Operator operation, const Value& a, const Value& b) {
  if (operation >= Operator::divide && operation <= Operator::modulo && !b.truthy()) {
    fail("division by zero");
  }
  if (a.is(Kind::real) || b.is(Kind::real) || operation == Operator::divide ||
      (operation == Operator::power && b.real() < 0)) {
    return real_arithmetic(operation, a.real(), b.real());
  }
  return integer_arithmetic(operation, a.integer(), b.integer());
}

bool is_list_or_tuple(const Value& value) { return value.is(Kind::list) || value.is_tuple(); }

Value add_strings(const Value& a, const Value& b) {
  if (a.kind() != b.kind()) return add_strings(to_markup(a), to_markup(b));
  Text sum;
  sum.reserve(a.text().size() + b.text().size());
  sum += a.text();
  sum += b.text();
  return {std::move(sum), a.kind()};
}

Value add_sequences(const Value& a, const Value& b) {
  Values sum;
  sum.reserve(a.items().size() + b.items().size());
  sum.insert(sum.end(), a.items().begin(), a.items().end());
  sum.insert(sum.end(), b.items().begin(), b.items().end());
  return {std::move(sum), a.is_tuple() ? Kind::tuple : Kind::list};
}

bool is_repeatable(const Value& value) { return value.is_string() || is_list_or_tuple(value); }

Value repeat(const Value& pattern, int64_t times) {
  if (pattern.is_string()) {
    Text text;
    text.append_repeated(pattern.text(), times);
    return {std::move(text), pattern.kind()};
  }
  Values items;
  for (int64_t i = 0; i < times && pattern.truthy(); ++i) {
    items.insert(items.end(), pattern.items().begin(), pattern.items().end());
  }
  return {std::move(items), pattern.is_tuple() ? Kind::tuple : Kind::list};
}

Value arithmetic(Operator operation, const Value& a, const Value& b) {
  if (a.is_number() && b.is_number()) return number_arithmetic(operation, a, b);
  if (operation == Operator::add) {
    if (a.is_string() && b.is_string()) return add_strings(a, b);
    if (is_list_or_tuple(a) && is_list_or_tuple(b) && a.is_tuple() == b.is_tuple()) {
      return add_sequences(a, b);
    }
  }
  if (operation == Operator::multiply) {
    if (is_repeatable(a) && b.is_integer()) return repeat(a, b.integer());
    if (a.is_integer() && is_repeatable(b)) return repeat(b, a.integer());
  }
  if (operation == Operator::modulo && a.is_string()) return format_with_percent(a, b);
  a.require_defined();
  b.require_defined();
  fail("'{}' does not apply to values of types '{}' and '{}'", symbol_of(operation), a.type_name(),
       b.type_name());
}

}  // namespace

std::string_view symbol_of(Operator operation) {
  static constexpr std::array symbols = {
      "+", "-", "*", "/", "//", "%", "**", "==", "!=", "<", "<=", ">", ">=", "in", "not in"};
  return symbols[static_cast<size_t>(operation)];
}

Value operate(Operator operation, const Value& left, const Value& right) {
  switch (operation) {
    case Operator::equal: return equal(left, right);
    case Operator::not_equal: return !equal(left, right);
    case Operator::less: return std::is_lt(order(left, right));
    case Operator::less_or_equal: return std::is_lteq(order(left, right));
    case Operator::greater: return std::is_gt(order(left, right));
    case Operator::greater_or_equal: return std::is_gteq(order(left, right));
    case Operator::in: return contains(right, left);
    case Operator::not_in: return !contains(right, left);
    default: return arithmetic(operation, left, right);
  }
}

Value negate(const Value& number) {
  if (number.is(Kind::real)) return -number.real();
  return integer_product(number.integer(), -1);
}

}  // namespace caravan::jinja
