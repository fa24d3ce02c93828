#include <algorithm>

#include "base/error.h"
#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/format.h"
#include "text/jinja/repr.h"
#include "text/jinja/strings.h"
#include "text/jinja/unicode.h"

namespace caravan::jinja {
namespace {

/// A method of markup gives markup.
Value like(const Value& self, Text text) { return {std::move(text), self.kind()}; }

/// Markup escapes what it takes in, and takes in anything.
Value ingredient(const Value& self, const Value& value) {
  return self.is(Kind::markup) ? to_markup(value) : value;
}

template <Case target>
Value in_case(const Value& self) {
  return like(self, change_case(self.text(), target));
}

Value capitalized(const Value& self) {
  return like(self, change_case(self.text(), [](char32_t /*previous*/, Character character) {
                return character.begin == 0 ? Case::title : Case::lower;
              }));
}

Value in_title_case(const Value& self) {
  return like(self, change_case(self.text(), [](char32_t previous, Character /*character*/) {
                return is_cased(previous) ? Case::lower : Case::title;
              }));
}

Value in_swapped_case(const Value& self) {
  return like(self, change_case(self.text(), [](char32_t /*previous*/, Character character) {
                return is_lower(character.code) ? Case::upper : Case::lower;
              }));
}

template <bool (*test)(char32_t)>
bool has_only(const Value& self) {
  return skip_forward(self.view(), 0, [](char32_t code) { return test(code); }) ==
         self.text().size();
}

template <bool (*test)(char32_t)>
bool consists_of(const Value& self) {
  return self.truthy() && has_only<test>(self);
}

bool is_ascii(char32_t code) { return code < 0x80; }
bool is_uncased(char32_t code) { return !is_cased(code); }

template <bool (*in_wanted_case)(char32_t)>
bool fits_case(char32_t code) {
  return in_wanted_case(code) || is_uncased(code);
}

template <bool (*in_wanted_case)(char32_t)>
bool is_in_case(const Value& self) {
  return !has_only<is_uncased>(self) && has_only<fits_case<in_wanted_case>>(self);
}

bool is_in_title_case(const Value& self) {
  bool inside_word = false;
  const size_t end = skip_forward(self.view(), 0, [&](char32_t code) {
    const bool continues = std::exchange(inside_word, is_cased(code));
    return !inside_word || is_lower(code) == continues;
  });
  return end == self.text().size() && !has_only<is_uncased>(self);
}

bool is_identifier(const Value& self) {
  return consists_of<is_word_character>(self) && !is_numeric(character_at(self.view(), 0).code);
}

template <Side side>
Value stripped(const Value& self, const Arguments& arguments) {
  return like(self, strip(self.text(), arguments.only({"chars", nullptr}), side));
}

template <Side side>
Value split_from(const Value& self, const Arguments& arguments) {
  const auto [separator, limit] = arguments.bind({{"sep", nullptr}, {"maxsplit", -1}});
  return split(self, separator, limit.integer(), side);
}

Value lines_of(const Value& self, const Arguments& arguments) {
  return split_lines(self, arguments.only({"keepends", false}).truthy());
}

template <Side side>
Value partitioned(const Value& self, const Arguments& arguments) {
  const Value separator = arguments.only({"sep"});
  Values parts = split(self, separator.text(), 1, side);
  if (parts.size() == 2) {
    const size_t end = self.text().size() - parts[1].text().size();
    parts.insert(parts.begin() + 1, like(self, self.text().slice(parts[0].text().size(), end)));
  } else {
    parts.insert(side == Side::left ? parts.end() : parts.begin(), 2, like(self, Text()));
  }
  return {std::move(parts), Kind::tuple};
}

Value replaced(const Value& self, const Arguments& arguments) {
  const auto [old, replacement, limit] = arguments.bind({{"old"}, {"new"}, {"count", -1}});
  return like(self, replace(self.text(), old.view(), ingredient(self, replacement).text(),
                            limit.integer()));
}

Value joined(const Value& self, const Arguments& arguments) {
  Values parts = collect(arguments.only({"iterable"}));
  for (Value& part : parts) part = ingredient(self, part);
  return like(self, join(parts, self.text()));
}

/// What a search looks for, and the part of the string that its `start` and `end` leave.
struct Search {
  Value wanted;
  std::string_view within;
  size_t offset = 0;
  bool possible = true;  ///< Not even the empty string is found past the end.

  Search(const Value& self, const Arguments& arguments) : within(self.view()) {
    const auto [given, start, end] =
        arguments.bind({{"sub"}, {"start", nullptr}, {"end", nullptr}});
    wanted = given;
    if (arguments.positional.size() == 1) return;
    const auto length = static_cast<int64_t>(length_of(self));
    const auto position = [&](const Value& bound, int64_t fallback) {
      const int64_t index = bound.is(Kind::none) ? fallback : bound.integer();
      return index < 0 ? std::max<int64_t>(index + length, 0) : index;
    };
    const int64_t first = position(start, 0);
    const int64_t last = std::min(position(end, length), length);
    possible = first <= last;
    within = within.substr(0, offset_of_character(within, static_cast<size_t>(last)));
    offset = offset_of_character(within, static_cast<size_t>(std::min(first, last)));
    within.remove_prefix(offset);
  }
};

template <Side side>
Value position_from(const Value& self, const Arguments& arguments) {
  const Search search(self, arguments);
  const std::string_view part = search.wanted.view();
  const size_t found =
      side == Side::left ? find_first(search.within, part) : find_last(search.within, part);
  if (!search.possible || found == not_found) return -1;
  return count_characters(self.view().substr(0, search.offset + found));
}

template <Side side>
Value required_position_from(const Value& self, const Arguments& arguments) {
  Value position = position_from<side>(self, arguments);
  if (position.integer() < 0) fail("index() does not find its substring");
  return position;
}

Value occurrences(const Value& self, const Arguments& arguments) {
  const Search search(self, arguments);
  const std::string_view part = search.wanted.view();
  if (part.empty()) return search.possible ? count_characters(search.within) + 1 : 0;
  size_t count = 0;
  for (size_t at = 0; (at = find_first(search.within, part, at)) != not_found; at += part.size())
    ++count;
  return count;
}

bool has_affix(std::string_view text, std::string_view affix, Side side) {
  spend(1 + affix.size() / 32);
  return side == Side::left ? text.starts_with(affix) : text.ends_with(affix);
}

template <Side side>
Value has_affix_at(const Value& self, const Arguments& arguments) {
  const Search search(self, arguments);
  const auto matches = [&](const Value& affix) {
    return has_affix(search.within, affix.view(), side) && search.possible;
  };
  if (!search.wanted.is_tuple()) return matches(search.wanted);
  return std::any_of(search.wanted.items().begin(), search.wanted.items().end(), matches);
}

template <Side side>
Value without_affix(const Value& self, const Arguments& arguments) {
  const Value affix = arguments.only({"affix"});
  if (!has_affix(self.view(), affix.view(), side)) return self;
  const size_t begin = side == Side::left ? affix.text().size() : 0;
  return like(self, self.text().slice(begin, begin + self.text().size() - affix.text().size()));
}

template <Side side>
Value padded_at(const Value& self, const Arguments& arguments) {
  const auto [width, given_fill] = arguments.bind({{"width"}, {"fillchar", " "}});
  const Value fill = ingredient(self, given_fill);
  if (count_characters(fill.view()) != 1) fail("the fill must be exactly one character");
  return like(self, pad(self.text(), width.integer(), fill.text(), side));
}

Value zero_filled(const Value& self, const Arguments& arguments) {
  const int64_t width = std::max<int64_t>(arguments.only({"width"}).integer(), 0);
  const Text& text = self.text();
  const uint8_t sign = text.view().starts_with('+') || text.view().starts_with('-') ? 1 : 0;
  Text result = text.slice(0, sign);
  result += pad(text.slice(sign, text.size()), width - sign, Text("0"), Side::left);
  return like(self, std::move(result));
}

Value with_tabs_expanded(const Value& self, const Arguments& arguments) {
  const int64_t tab_size = arguments.only({"tabsize", 8}).integer();
  Text result;
  int64_t column = 0;
  for_each_character(self.view(), [&](Character character) {
    if (character.code != '\t') {
      result.append(self.text(), character.begin, character.end);
      column = character.code == '\n' || character.code == '\r' ? 0 : column + 1;
    } else if (tab_size > 0) {
      result += indentation(tab_size - std::exchange(column, 0) % tab_size);
    }
  });
  return like(self, std::move(result));
}

Value formatted_from_map(const Value& self, const Arguments& arguments) {
  return format_with_braces(self, {{}, arguments.only({"mapping"}).dict()});
}

Value translated(const Value& self, const Arguments& arguments) {
  const Value table = arguments.only({"table"});
  Text result;
  for_each_character(self.view(), [&](Character character) {
    const Value* found = table.dict().find(character.code);
    if (found == nullptr) {
      result.append(self.text(), character.begin, character.end);
    } else if (!found->is(Kind::none)) {
      result += found->is_string() ? found->text() : format_with_percent("%c", *found).text();
    }
  });
  return like(self, std::move(result));
}

}  // namespace

Builtins string_methods() {
  static constexpr Builtin table[] = {
      {"capitalize", without_arguments<capitalized>},
      {"casefold", without_arguments<in_case<Case::folded>>},
      {"center", padded_at<Side::both>},
      {"count", occurrences},
      {"endswith", has_affix_at<Side::right>},
      {"expandtabs", with_tabs_expanded},
      {"find", position_from<Side::left>},
      {"format", format_with_braces},
      {"format_map", formatted_from_map},
      {"index", required_position_from<Side::left>},
      {"isalnum", without_arguments<consists_of<is_alphanumeric>>},
      {"isalpha", without_arguments<consists_of<is_letter>>},
      {"isascii", without_arguments<has_only<is_ascii>>},
      {"isdecimal", without_arguments<consists_of<is_decimal>>},
      {"isdigit", without_arguments<consists_of<is_digit>>},
      {"isidentifier", without_arguments<is_identifier>},
      {"islower", without_arguments<is_in_case<is_lower>>},
      {"isnumeric", without_arguments<consists_of<is_numeric>>},
      {"isprintable", without_arguments<has_only<is_printable>>},
      {"isspace", without_arguments<consists_of<is_space>>},
      {"istitle", without_arguments<is_in_title_case>},
      {"isupper", without_arguments<is_in_case<is_upper>>},
      {"join", joined},
      {"ljust", padded_at<Side::right>},
      {"lower", without_arguments<in_case<Case::lower>>},
      {"lstrip", stripped<Side::left>},
      {"partition", partitioned<Side::left>},
      {"removeprefix", without_affix<Side::left>},
      {"removesuffix", without_affix<Side::right>},
      {"replace", replaced},
      {"rfind", position_from<Side::right>},
      {"rindex", required_position_from<Side::right>},
      {"rjust", padded_at<Side::left>},
      {"rpartition", partitioned<Side::right>},
      {"rsplit", split_from<Side::right>},
      {"rstrip", stripped<Side::right>},
      {"split", split_from<Side::left>},
      {"splitlines", lines_of},
      {"startswith", has_affix_at<Side::left>},
      {"strip", stripped<Side::both>},
      {"swapcase", without_arguments<in_swapped_case>},
      {"title", without_arguments<in_title_case>},
      {"translate", translated},
      {"upper", without_arguments<in_case<Case::upper>>},
      {"zfill", zero_filled},
  };
  return table;
}

}  // namespace caravan::jinja
