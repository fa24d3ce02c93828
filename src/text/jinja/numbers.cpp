#include "text/jinja/numbers.h"

#include <charconv>
#include <cmath>

#include "base/error.h"
#include "text/jinja/strings.h"
#include "text/jinja/unicode.h"

namespace caravan::jinja {
namespace {

struct Numeral {
  bool negative = false;
  std::string body;  ///< In lower case, without the sign.
};

Numeral numeral_in(std::string_view text) {
  spend(4 + text.size());
  Numeral numeral{false, std::string(change_case(strip(Text(text), nullptr), Case::lower).view())};
  numeral.negative = numeral.body.starts_with('-');
  if (numeral.negative || numeral.body.starts_with('+')) numeral.body.erase(0, 1);
  return numeral;
}

/// False if an underscore does not stand between two of `digits`.
bool drop_underscores(std::string& body, std::string_view digits) {
  for (size_t at = body.find('_'); at != not_found; at = body.find('_', at + 1)) {
    if (at == 0 || digits.find(body[at - 1]) == not_found ||
        digits.find(body[at + 1]) == not_found) {
      return false;
    }
  }
  std::erase(body, '_');
  return true;
}

int64_t base_of_prefix(std::string_view body) {
  return body.starts_with("0x") ? 16 : body.starts_with("0o") ? 8 : body.starts_with("0b") ? 2 : 0;
}

std::string in_notation(double number, std::chars_format notation, int decimals) {
  constexpr size_t longest_without_decimals = 311;
  std::string text(longest_without_decimals + static_cast<size_t>(decimals), ' ');
  const char* end =
      std::to_chars(text.data(), text.data() + text.size(), number, notation, decimals).ptr;
  text.resize(static_cast<size_t>(end - text.data()));
  spend(8 + text.size() / 2);
  return text;
}

}  // namespace

void fail_integer_overflow() { fail("an integer grows past the limit of 64 bits"); }

std::string real_repr(double number) {
  if (std::isnan(number)) return "nan";
  spend(4);
  const std::string text = fmt::format("{}", number);
  return text.find_first_of(".en") == not_found ? text + ".0" : text;
}

std::string fixed_notation(double number, int decimals) {
  return in_notation(number, std::chars_format::fixed, decimals);
}

std::string scientific_notation(double number, int decimals) {
  return in_notation(number, std::chars_format::scientific, decimals);
}

std::optional<int64_t> parse_integer(std::string_view text, int64_t base) {
  auto [negative, body] = numeral_in(text);
  if (!drop_underscores(body, "0123456789abcdefghijklmnopqrstuvwxyz")) return std::nullopt;
  if (const int64_t prefixed = base_of_prefix(body);
      prefixed != 0 && (base == 0 || base == prefixed)) {
    base = prefixed;
    body.erase(0, 2);
  }
  if (base == 0) base = 10;
  if (base < 2 || base > 36 || body.empty() || body.starts_with('-')) return std::nullopt;
  if (negative) body.insert(0, 1, '-');

  int64_t number = 0;
  const char* end = body.data() + body.size();
  const auto result = std::from_chars(body.data(), end, number, static_cast<int>(base));
  if (result.ptr != end) return std::nullopt;
  if (result.ec != std::errc()) fail_integer_overflow();
  return number;
}

std::optional<double> parse_real(std::string_view text) {
  auto [negative, body] = numeral_in(text);
  if (!drop_underscores(body, "0123456789") || body.empty() || body.starts_with('-')) {
    return std::nullopt;
  }
  double number = 0;
  const char* end = body.data() + body.size();
  const auto result = std::from_chars(body.data(), end, number);
  if (result.ptr != end) return std::nullopt;
  if (result.ec != std::errc()) number = body.find("e-") == not_found ? HUGE_VAL : 0;
  return negative ? -number : number;
}

int64_t truncate_real(double number) {
  if (!(number >= -0x1p63 && number < 0x1p63)) fail_integer_overflow();
  return static_cast<int64_t>(number);
}

}  // namespace caravan::jinja
