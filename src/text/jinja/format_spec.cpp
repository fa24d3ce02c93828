#include "text/jinja/format_spec.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/utf8.h"
#include "text/jinja/numbers.h"
#include "text/jinja/repr.h"
#include "text/jinja/strings.h"
#include "text/jinja/unicode.h"

namespace caravan::jinja {
namespace {

constexpr int64_t max_number_precision = 500;

bool is_one_of(char letter, std::string_view choices) { return choices.find(letter) != not_found; }

[[noreturn]] void fail_format(const Value& value) {
  fail("the format does not suit a value of type '{}'", value.type_name());
}

FormatSpec parse_format_spec(const Text& text, bool for_number) {
  FormatSpec spec;
  std::string_view rest = text.view();
  const size_t second = offset_of_character(rest, 1);
  const bool has_fill = second < rest.size() && is_one_of(rest[second], "<>=^");
  if (has_fill) {
    spec.fill = text.slice(0, second);
    rest.remove_prefix(second);
  }
  spec.align = take_one_of(rest, "<>=^");
  spec.sign = take_one_of(rest, "+- ");
  spec.alternate = take_one_of(rest, "#") != 0;
  if (!has_fill && take_one_of(rest, "0") != 0) {
    spec.fill = Text("0");
    if (spec.align == 0 && for_number) spec.align = '=';
  }
  spec.width = take_count(rest).value_or(0);
  spec.grouping = take_one_of(rest, ",_");
  const bool has_point = take_one_of(rest, ".") != 0;
  if (has_point) spec.precision = take_count(rest);
  spec.type = take_one_of(rest, "bcdeEfFgGnosxX%");
  if (!rest.empty() || (has_point && !spec.precision)) {
    fail("'{}' is not a format specification", printable(text.view()));
  }
  return spec;
}

/// With `precision` significant digits, in fixed notation for exponents below `fixed_limit`.
std::string general_notation(double number, int precision, int fixed_limit, bool keep_zeros) {
  std::string text = scientific_notation(number, precision - 1);
  const int exponent = std::stoi(text.substr(text.find('e') + 1));
  if (exponent >= -4 && exponent < fixed_limit) {
    text = fixed_notation(number, precision - 1 - exponent);
  }
  if (keep_zeros || text.find('.') == not_found) return text;
  const size_t end = std::min(text.find('e'), text.size());
  size_t kept = text.find_last_not_of('0', end - 1);
  if (text[kept] != '.') ++kept;
  return text.erase(kept, end - kept);
}

std::string finite_digits(double magnitude, const FormatSpec& spec) {
  const auto precision = static_cast<int>(spec.precision.value_or(6));
  const int significant = std::max(precision, 1);
  if (is_one_of(spec.type, "eE")) return scientific_notation(magnitude, precision);
  if (is_one_of(spec.type, "fF%")) return fixed_notation(magnitude, precision);
  if (spec.type != 0) return general_notation(magnitude, significant, significant, spec.alternate);
  if (!spec.precision) return real_repr(magnitude);
  const std::string text =
      general_notation(magnitude, significant, significant - 1, spec.alternate);
  return text.find_first_of(".e") == not_found ? text + ".0" : text;
}

std::string real_digits(double number, const FormatSpec& spec) {
  const double magnitude = std::fabs(spec.type == '%' ? number * 100 : number);
  const bool finite = std::isfinite(magnitude);
  std::string text = finite ? finite_digits(magnitude, spec) : real_repr(magnitude);
  if (finite && spec.alternate && text.find('.') == not_found) {
    text.insert(std::min(text.find('e'), text.size()), 1, '.');
  }
  return spec.type == '%' ? text + '%' : text;
}

std::string whole_digits(int64_t number, const FormatSpec& spec) {
  const auto bits = static_cast<uint64_t>(number);
  const uint64_t magnitude = number < 0 ? 0 - bits : bits;
  const char type = is_one_of(spec.type, "boxX") ? spec.type : 'd';
  return fmt::format(fmt::runtime(std::string("{:0{}") + type + '}'), magnitude,
                     std::max<int64_t>(spec.least_digits, 1));
}

/// Separates the leading digits, adding zeros until there are `width` characters in all.
std::string group_digits(const std::string& text, const FormatSpec& spec, int64_t width) {
  const bool binary = is_one_of(spec.type, "boxX");
  const size_t digits =
      binary ? text.size() : std::min(text.find_first_not_of("0123456789"), text.size());
  if (digits == 0) return text;
  std::string reversed(text.rbegin(), text.rend() - static_cast<ptrdiff_t>(digits));
  for (size_t i = 0; i < digits || static_cast<int64_t>(reversed.size()) < width; ++i) {
    spend();
    if (i > 0 && i % (binary ? 4 : 3) == 0) reversed += spec.grouping;
    reversed += i < digits ? text[digits - 1 - i] : '0';
  }
  return {reversed.rbegin(), reversed.rend()};
}

Text align_field(std::string_view prefix, const Text& body, const FormatSpec& spec,
                 char by_default) {
  const char align = spec.align != 0 ? spec.align : by_default;
  const auto length = static_cast<int64_t>(prefix.size() + count_characters(body.view()));
  const int64_t missing = std::max(spec.width, length) - length;
  const int64_t before = align == '<' ? 0 : align == '^' ? missing / 2 : missing;
  Text field(align == '=' ? prefix : "");
  field.append_repeated(spec.fill, before);
  field += align == '=' ? "" : prefix;
  field += body;
  field.append_repeated(spec.fill, missing - before);
  return field;
}

Text character_with_code(int64_t code) {
  if (code < 0 || code > 0x10FFFF) fail("{} is not the code of a character", code);
  std::string bytes;
  append_utf8(bytes, static_cast<char32_t>(code));
  // The request may have chosen the number, so this must not help to spell a special token.
  return Text(repair_utf8(bytes), Author::the_request);
}

bool formats_as_integer(const Value& number, const FormatSpec& spec) {
  const bool whole = !number.is(Kind::real) && !is_one_of(spec.type, "eEfFgG%");
  const bool bad_grouping =
      spec.grouping != 0 && is_one_of(spec.type, spec.grouping == ',' ? "bcnoxX" : "cn");
  if (spec.type == 's' || bad_grouping ||
      (whole ? spec.precision.has_value() : is_one_of(spec.type, "bcdoxX"))) {
    fail_format(number);
  }
  return whole;
}

}  // namespace

std::optional<int64_t> take_count(std::string_view& text) {
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  if (digits == 0) return std::nullopt;
  const std::optional<int64_t> count = parse_integer(text.substr(0, digits), 10);
  text.remove_prefix(digits);
  return count;
}

char take_one_of(std::string_view& text, std::string_view choices) {
  if (text.empty() || !is_one_of(text[0], choices)) return 0;
  const char taken = text[0];
  text.remove_prefix(1);
  return taken;
}

Text format_value(const Value& value, const Text& spec) {
  if (spec.empty()) return to_text(value);
  const FormatSpec parsed = parse_format_spec(spec, value.is_number());
  if (value.is_number()) return format_number(value, parsed);
  if (!value.is_string() || (parsed.type != 0 && parsed.type != 's') || parsed.sign != 0 ||
      parsed.alternate || parsed.grouping != 0 || parsed.align == '=') {
    fail_format(value);
  }
  return format_text(value.text(), parsed);
}

Text format_number(const Value& number, const FormatSpec& spec) {
  const bool whole = formats_as_integer(number, spec);
  if (spec.type == 'c') return align_field("", character_with_code(number.integer()), spec, '>');
  if (std::max(spec.precision.value_or(0), spec.least_digits) > max_number_precision) {
    fail("a precision is over the limit of {} digits", max_number_precision);
  }
  std::string digits =
      whole ? whole_digits(number.integer(), spec) : real_digits(number.real(), spec);
  spend(8 + digits.size() / 8);

  std::string prefix;
  if (std::signbit(number.real()) && !std::isnan(number.real())) {
    prefix += '-';
  } else if (is_one_of(spec.sign, "+ ")) {
    prefix += spec.sign;
  }
  if (spec.alternate && is_one_of(spec.type, "boxX")) prefix += {'0', spec.type};
  if (spec.grouping != 0) {
    const bool zero_filled = spec.align == '=' && spec.fill.view() == "0";
    digits = group_digits(digits, spec, zero_filled ? spec.width - std::ssize(prefix) : 0);
  }
  const Text body(digits);
  return align_field(prefix, is_one_of(spec.type, "EFG") ? change_case(body, Case::upper) : body,
                     spec, '>');
}

Text format_text(const Text& text, const FormatSpec& spec) {
  const auto most = static_cast<int64_t>(text.size());
  const auto kept = static_cast<size_t>(std::min(spec.precision.value_or(most), most));
  return align_field("", text.slice(0, offset_of_character(text.view(), kept)), spec, '<');
}

}  // namespace caravan::jinja
