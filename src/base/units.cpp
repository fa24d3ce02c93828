#include "base/units.h"

#include <fmt/core.h>

#include <array>
#include <cctype>
#include <cmath>
#include <cstdlib>

namespace caravan {

std::string to_string(Bytes size) {
  if (size.count < 1024) return fmt::format("{} byte{}", size.count, size.count == 1 ? "" : "s");
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double amount = static_cast<double>(size.count) / 1024;
  size_t unit = 0;
  for (; amount >= 1024; ++unit) amount /= 1024;
  return fmt::format("{:.{}f} {}", amount, amount < 100 ? 1 : 0, units.at(unit));
}

std::optional<Bytes> parse_size(const std::string& text) {
  char* end = nullptr;
  const double amount = std::strtod(text.c_str(), &end);
  std::string unit;
  for (const char letter : std::string_view(end)) {
    if (letter != ' ') unit += static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  }
  const size_t power = unit.empty() ? 0 : std::string_view("KMGT").find(unit[0]) + 1;
  if (power > 0) unit.erase(0, unit.find('I') == 1 ? 2 : 1);
  const double count = std::ldexp(amount, 10 * static_cast<int>(power));
  if (!(count >= 1 && count < 0x1p62) || (!unit.empty() && unit != "B")) return std::nullopt;
  return Bytes{static_cast<uint64_t>(count)};
}

}  // namespace caravan
