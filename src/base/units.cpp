#include "base/units.h"

#include <fmt/core.h>

#include <array>

namespace caravan {

std::string to_string(Bytes size) {
  if (size.count < 1024) return fmt::format("{} byte{}", size.count, size.count == 1 ? "" : "s");
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double amount = static_cast<double>(size.count) / 1024;
  size_t unit = 0;
  for (; amount >= 1024; ++unit) amount /= 1024;
  return fmt::format("{:.{}f} {}", amount, amount < 100 ? 1 : 0, units.at(unit));
}

}  // namespace caravan
