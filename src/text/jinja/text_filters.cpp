// The filters that turn any value into text, or text into other text.

#include "base/error.h"
#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/format.h"
#include "text/jinja/json.h"
#include "text/jinja/repr.h"
#include "text/jinja/strings.h"
#include "text/jinja/unicode.h"

namespace caravan::jinja {
namespace {

Value lower_filter(const Value& value) { return call_method(to_string_value(value), "lower"); }
Value upper_filter(const Value& value) { return call_method(to_string_value(value), "upper"); }

Value capitalize_filter(const Value& value) {
  return call_method(to_string_value(value), "capitalize");
}

// Unlike the method, the filter leaves "they're" as one word.
Value title_filter(const Value& value) {
  return change_case(to_text(value), [](char32_t previous, Character character) {
    const bool starts_word = character.begin == 0 || is_space(previous) ||
                             std::u32string_view(U"-({[<").find(previous) != not_found;
    return starts_word ? Case::upper : Case::lower;
  });
}

Value trim_filter(const Value& value, const Arguments& arguments) {
  return call_method(to_string_value(value), "strip", arguments);
}

Value replace_filter(const Value& value, const Arguments& arguments) {
  const auto [old, replacement, limit] = arguments.bind({{"old"}, {"new"}, {"count", nullptr}});
  return replace(to_string_value(value).text(), to_text(old).view(), to_text(replacement),
                 limit.is(Kind::none) ? -1 : limit.integer());
}

Value format_filter(const Value& value, const Arguments& arguments) {
  const bool named = arguments.keywords.size() != 0;
  if (named && !arguments.positional.empty()) {
    fail("the filter 'format' takes values by position or by name, not both");
  }
  return format_with_percent(
      to_string_value(value),
      named ? Value(arguments.keywords) : Value(arguments.positional, Kind::tuple));
}

Value wordcount_filter(const Value& value) {
  size_t words = 0;
  bool inside_word = false;
  for_each_character(to_text(value).view(), [&](Character character) {
    const bool continues = std::exchange(inside_word, is_word_character(character.code));
    if (inside_word && !continues) ++words;
  });
  return words;
}

Value default_filter(const Value& value, const Arguments& arguments) {
  const auto [fallback, if_false] = arguments.bind({{"default_value", ""}, {"boolean", false}});
  return value.is(Kind::undefined) || (if_false.truthy() && !value.truthy()) ? fallback : value;
}

Value attr_filter(const Value& value, const Arguments& arguments) {
  return find_attribute(value, arguments.only({"name"}).view()).value_or(Value());
}

}  // namespace

Builtins text_filters() {
  static constexpr Builtin table[] = {
      {"attr", attr_filter},
      {"capitalize", without_arguments<capitalize_filter>},
      {"d", default_filter},
      {"default", default_filter},
      {"format", format_filter},
      {"lower", without_arguments<lower_filter>},
      {"replace", replace_filter},
      {"string", without_arguments<to_string_value>},
      {"title", without_arguments<title_filter>},
      {"tojson", to_json},
      {"trim", trim_filter},
      {"upper", without_arguments<upper_filter>},
      {"wordcount", without_arguments<wordcount_filter>},
  };
  return table;
}

}  // namespace caravan::jinja
