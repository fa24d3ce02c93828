#include "text/jinja/format.h"

#include <algorithm>

#include "base/error.h"
#include "base/utf8.h"
#include "text/jinja/access.h"
#include "text/jinja/arguments.h"
#include "text/jinja/format_spec.h"
#include "text/jinja/numbers.h"
#include "text/jinja/operators.h"
#include "text/jinja/repr.h"
#include "text/jinja/strings.h"

namespace caravan::jinja {
namespace {

/// `conversion` is 's', 'r' or 'a', for Python's `str`, `repr` and `ascii`.
Value convert_to_string(const Value& value, char conversion) {
  if (conversion == 's') return to_string_value(value);
  if (conversion == 'r') return repr(value);
  return repr(value).rewritten([](Character character, std::string& out) {
    character.code < 0x80 ? append_utf8(out, character.code)
                          : void(out += escape_sequence(character.code));
  });
}

std::string_view take_until(std::string_view& text, std::string_view stops) {
  const std::string_view taken = text.substr(0, text.find_first_of(stops));
  spend(1 + taken.size() / 8);
  text.remove_prefix(taken.size());
  return taken;
}

/// `part` points into `whole`.
Text part_of(const Text& whole, std::string_view part) {
  const auto begin = static_cast<size_t>(part.data() - whole.view().data());
  return whole.slice(begin, begin + part.size());
}

class PercentFormatter {
 public:
  PercentFormatter(const Value& pattern, const Value& values)
      : pattern_(pattern),
        mapping_(values),
        values_(values.is_tuple() ? values.items() : Values{values}),
        rest_(pattern.view()) {}

  Text run() {
    Text out;
    while (true) {
      out += part_of(pattern_.text(), take_until(rest_, "%"));
      if (take_one_of(rest_, "%") == 0) break;
      out += take_one_of(rest_, "%") != 0 ? Text("%") : field();
    }
    // Python takes whatever has items for a mapping, and lets that go unused.
    const bool may_go_unused = mapping_.is(Kind::dict) || mapping_.is(Kind::list) ||
                               mapping_.is(Kind::range) || mapping_.is(Kind::undefined);
    if (used_ < values_.size() && !may_go_unused) fail("a format leaves some of its values unused");
    return out;
  }

 private:
  const Value& next_value() {
    if (used_ == values_.size()) fail("a format has too few values");
    return values_[used_++];
  }

  void select_by_key() {
    const std::string_view key = take_until(rest_, ")");
    const Value* value = mapping_.dict().find_name(key);
    if (take_one_of(rest_, ")") == 0 || value == nullptr) {
      fail("a format has no value for '{}'", printable(key));
    }
    values_ = {*value};
    used_ = 0;
  }

  int64_t count() {
    return take_one_of(rest_, "*") != 0 ? next_value().integer() : take_count(rest_).value_or(0);
  }

  FormatSpec read_spec() {
    FormatSpec spec;
    spec.align = '>';
    while (const char flag = take_one_of(rest_, "-+ #0")) {
      spend();
      if (flag == '-') spec.align = '<';
      if (flag == '0' && spec.align != '<') spec.align = '=';
      if (flag == '#') spec.alternate = true;
      if (flag == '+' || (flag == ' ' && spec.sign == 0)) spec.sign = flag;
    }
    spec.width = count();
    if (spec.width < 0) {
      spec.width = negate(spec.width).integer();
      spec.align = '<';
    }
    if (take_one_of(rest_, ".") != 0) spec.precision = std::max<int64_t>(count(), 0);
    take_one_of(rest_, "hlL");
    spec.type = take_one_of(rest_, "sracdiuoxXeEfFgG");
    if (spec.type == 0) fail("a format has no known conversion at '{}'", printable(rest_, 8));
    return spec;
  }

  Text field() {
    if (take_one_of(rest_, "(") != 0) select_by_key();
    FormatSpec spec = read_spec();
    const Value& value = next_value();
    if (std::string_view("srac").find(spec.type) == not_found) return number_field(value, spec);
    if (spec.align == '=') spec.align = '>';
    if (spec.type != 'c') {
      return format_text(to_part_of(pattern_, convert_to_string(value, spec.type)).text(), spec);
    }
    spec.precision.reset();
    if (value.is_string() && length_of(value) == 1) return format_text(value.text(), spec);
    return format_number(value.integer(), spec);
  }

  static Text number_field(const Value& value, FormatSpec& spec) {
    if (spec.align == '=') spec.fill = Text("0");
    if (std::string_view("eEfFgG").find(spec.type) != not_found) {
      return format_number(value.real(), spec);
    }
    spec.least_digits = std::exchange(spec.precision, std::nullopt).value_or(0);
    const bool truncates =
        value.is(Kind::real) && std::string_view("diu").find(spec.type) != not_found;
    return format_number(truncates ? truncate_real(value.real()) : value.integer(), spec);
  }

  const Value& pattern_;
  const Value& mapping_;
  Values values_;
  size_t used_ = 0;
  std::string_view rest_;
};

class BraceFormatter {
 public:
  BraceFormatter(const Value& pattern, const Arguments& arguments)
      : pattern_(pattern), arguments_(arguments) {}

  /// `rest` is a part of the pattern.
  Text expand(std::string_view rest) {
    const Descent descent;
    Text out;
    while (true) {
      out += part_of(pattern_.text(), take_until(rest, "{}"));
      const std::string_view brace = rest.substr(0, 1);
      if (take_one_of(rest, "{}") == 0) return out;
      if (take_one_of(rest, brace) != 0) {
        out += part_of(pattern_.text(), brace);
      } else if (brace == "{") {
        out += field(take_field(rest));
      } else {
        fail("a format has a single '}}'");
      }
    }
  }

 private:
  static std::string_view take_field(std::string_view& rest) {
    const std::string_view start = rest;
    for (int open = 1; open > 0;) {
      take_until(rest, "{}");
      const char brace = take_one_of(rest, "{}");
      if (brace == 0) fail("a format has a '{{' that is never closed");
      open += brace == '{' ? 1 : -1;
    }
    return start.substr(0, start.size() - rest.size() - 1);
  }

  Text field(std::string_view rest) {
    Value value = follow_path(argument(take_until(rest, ".[!:")), rest);
    if (take_one_of(rest, "!") != 0) {
      const char conversion = take_one_of(rest, "sra");
      if (conversion == 0) fail("a format has no known conversion at '!{}'", printable(rest, 8));
      value = convert_to_string(value, conversion);
    }
    if (!rest.empty() && take_one_of(rest, ":") == 0) {
      fail("a format has '{}' where ':' is needed", printable(rest, 8));
    }
    const Kind kind = value.is(Kind::markup) ? Kind::markup : Kind::string;
    return to_part_of(pattern_, {format_value(value, expand(rest)), kind}).text();
  }

  Value argument(std::string_view name) {
    const Value key = name.empty() ? Value(next_index_++) : key_named(name);
    numbered_ = numbered_ || (!name.empty() && key.is_integer());
    if (numbered_ && next_index_ > 0) fail("a format mixes numbered fields with empty ones");
    if (key.is_integer() && key.integer() < std::ssize(arguments_.positional)) {
      return arguments_.positional[static_cast<size_t>(key.integer())];
    }
    const Value* value = key.is_string() ? arguments_.keywords.find(key) : nullptr;
    if (value == nullptr) fail("a format has no value for {}", printable(repr(key).view()));
    return *value;
  }

  static Value follow_path(Value value, std::string_view& rest) {
    while (const char step = take_one_of(rest, ".[")) {
      if (step == '.') {
        value = get_attribute(value, take_until(rest, ".[!:"));
      } else {
        value = get_item(value, key_named(take_until(rest, "]")));
        if (take_one_of(rest, "]") == 0) fail("a format has a '[' that is never closed");
      }
    }
    return value;
  }

  const Value& pattern_;
  const Arguments& arguments_;
  int64_t next_index_ = 0;
  bool numbered_ = false;
};

}  // namespace

Value format_with_percent(const Value& pattern, const Value& values) {
  return {PercentFormatter(pattern, values).run(), pattern.kind()};
}

Value format_with_braces(const Value& pattern, const Arguments& arguments) {
  return {BraceFormatter(pattern, arguments).expand(pattern.view()), pattern.kind()};
}

}  // namespace caravan::jinja
