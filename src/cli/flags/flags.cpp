#include "cli/flags/flags.h"

#include <fmt/format.h>

#include "base/ascii.h"

namespace caravan {

size_t parse_choice(std::string_view flag, const std::string& text,
                    const std::vector<std::string_view>& choices) {
  const auto found = std::ranges::find(choices, ascii_lower(text));
  if (found == choices.end()) {
    fail_as(ErrorKind::usage, "{} got \"{}\", but takes one of: {}.", flag, printable(text),
            fmt::join(choices, ", "));
  }
  return found - choices.begin();
}

Bytes parse_size(std::string_view flag, const std::string& text) {
  if (const std::optional<Bytes> size = parse_size(text)) return *size;
  fail_as(ErrorKind::usage, "{} got \"{}\", but takes a size such as 900M or 1.5G.", flag,
          printable(text));
}

bool Flag::is_named(std::string_view name) const {
  return fmt::format(",{},", names).find(fmt::format(",{},", name)) != std::string::npos;
}

Flag& Flags::value(std::string names, const char* type, const char* help, Flag::Setter set) {
  return flags_.emplace_back(Flag{std::move(names), type, help, std::move(set)});
}

Flag& Flags::toggle(std::string names, const char* help, bool& target, bool to) {
  return value(std::move(names), nullptr, help,
               [&target, to](const std::string& /*nothing*/) { target = to; });
}

void Flags::settle() const {
  for (const std::function<void()>& settle : settlers_) settle();
}

bool Flags::given(std::string_view name) const {
  return std::ranges::any_of(flags_,
                             [&](const Flag& flag) { return flag.given && flag.is_named(name); });
}

}  // namespace caravan
