#pragma once

#include <string>
#include <string_view>

#include "base/ascii.h"

namespace caravan {

inline bool has_substring(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline std::string_view without_outer_space(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  const size_t first = text.find_first_not_of(space);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(space) + 1 - first);
}

}  // namespace caravan
