#pragma once

// CLI11 is slow to compile: only command_line.cpp includes this.
#include <CLI/CLI.hpp>

#include <algorithm>
#include <charconv>
#include <functional>
#include <string>
#include <vector>

#include "base/error.h"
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

inline size_t parse_choice(std::string_view flag, const std::string& text,
                           const std::vector<std::string_view>& choices) {
  const auto found = std::ranges::find(choices, CLI::detail::to_lower(text));
  if (found == choices.end()) {
    fail_as(ErrorKind::usage, "{} got \"{}\", but takes one of: {}.", flag, printable(text),
            CLI::detail::join(choices, ", "));
  }
  return found - choices.begin();
}

/// Declares one command's flags. Values arrive as text and are checked here, with our own messages.
class Flags {
 public:
  using Setter = std::function<void(const std::string&)>;

  explicit Flags(CLI::App& command) : command_(command) {}

  CLI::Option* value(const std::string& names, const char* type, const char* help,
                     const Setter& set) {
    // A repeated flag is heard each time, so the last wins unless its setter collects.
    const auto set_each = [set](const CLI::results_t& texts) {
      std::ranges::for_each(texts, set);
      return true;
    };
    return command_.add_option(names, set_each, help)->type_name(type)->take_all();
  }

  template <class Target>
  CLI::Option* text(const std::string& names, const char* type, const char* help, Target& target) {
    return value(names, type, help, [&target](const std::string& given) { target = given; });
  }

  template <class Number>
  CLI::Option* number(const std::string& names, const char* help, Number& target,
                      std::type_identity_t<Number> least, std::type_identity_t<Number> most) {
    return value(names, "N", help, [=, &target](const std::string& given) {
      target = parse_number<Number>(names.substr(0, names.find(',')), given, least, most);
    });
  }

  CLI::Option* toggle(const std::string& names, const char* help, bool& target, bool to = true) {
    return command_.add_flag_callback(
        names, [&target, to] { target = to; }, help);
  }

 private:
  CLI::App& command_;
};

}  // namespace caravan
