#pragma once

#include <algorithm>
#include <charconv>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/units.h"
#include "base/utf8.h"

namespace caravan {

template <class Number>
Number parse_number(std::string_view flag, std::string_view text,
                    std::type_identity_t<Number> least, std::type_identity_t<Number> most) {
  const size_t first = std::min(text.find_first_not_of(" +"), text.size());
  const char* end = text.data() + text.find_last_not_of(' ') + 1;
  Number value{};
  const auto result = std::from_chars(std::min(text.data() + first, end), end, value);
  if (result.ec != std::errc() || result.ptr != end || !(value >= least && value <= most)) {
    fail_as(ErrorKind::usage, "{} got \"{}\", but takes a {}number from {} to {}.", flag,
            printable(text), std::is_integral_v<Number> ? "whole " : "", least, most);
  }
  return value;
}

template <class Number>
std::vector<Number> parse_list(std::string_view flag, std::string_view text, Number most) {
  std::vector<Number> values;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(',', start), text.size());
    values.push_back(parse_number<Number>(flag, text.substr(start, end - start), 0, most));
    start = end + 1;
  }
  return values;
}

/// The index of the choice, in any case.
size_t parse_choice(std::string_view flag, const std::string& text,
                    const std::vector<std::string_view>& choices);
Bytes parse_size(std::string_view flag, const std::string& text);

struct Flag {
  /// Hears each value, so the last of a repeated flag wins unless it collects.
  using Setter = std::function<void(const std::string&)>;

  std::string names;  ///< As in "-m,--model"; one without a dash is positional.
  const char* type;   ///< What the help calls its value; null if it takes none.
  const char* help;
  Setter set;
  bool is_required = false;
  bool given = false;

  Flag& required() {
    is_required = true;
    return *this;
  }
  bool is_named(std::string_view name) const;
};

/// One command's flags, as data: the parser is slow to compile, and only command_line.cpp sees it.
/// Values arrive as text and are checked here, with our own messages.
class Flags {
 public:
  Flag& value(std::string names, const char* type, const char* help, Flag::Setter set);
  Flag& toggle(std::string names, const char* help, bool& target, bool to = true);

  template <class Target>
  Flag& text(const std::string& names, const char* type, const char* help, Target& target) {
    return value(names, type, help, [&target](const std::string& given) { target = given; });
  }

  template <class Number>
  Flag& number(const std::string& names, const char* help, Number& target,
               std::type_identity_t<Number> least, std::type_identity_t<Number> most) {
    return value(names, "N", help, [=, &target](const std::string& given) {
      target = parse_number<Number>(names.substr(0, names.find(',')), given, least, most);
    });
  }

  template <class Target>
  Flag& size(const std::string& name, const char* help, Target& target) {
    return value(name, "SIZE", help,
                 [=, &target](const std::string& given) { target = parse_size(name, given); });
  }

  /// Runs once all flags are set, in the order of the calls: for checks and defaults that depend on
  /// several.
  void then(std::function<void()> settle) { settlers_.push_back(std::move(settle)); }
  void settle() const;

  bool given(std::string_view name) const;
  std::deque<Flag>& all() { return flags_; }

 private:
  std::deque<Flag> flags_;
  std::vector<std::function<void()>> settlers_;
};

}  // namespace caravan
