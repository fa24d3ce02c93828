#include "compat/words.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace caravan::compat {

bool is_among(std::string_view word, std::string_view list) {
  return std::ranges::count(split(list, ","), word) > 0;
}

std::optional<double> number_in(std::string_view text) {
  double number = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, number);
  if (result.ec != std::errc() || result.ptr != end || !std::isfinite(number)) return std::nullopt;
  return number;
}

}  // namespace caravan::compat
