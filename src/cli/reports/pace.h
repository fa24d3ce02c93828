#pragma once

#include <cstddef>

namespace caravan {

/// 0 if no time has passed.
inline double per_second(size_t count, double seconds) {
  return seconds > 0 ? static_cast<double>(count) / seconds : 0;
}

}  // namespace caravan
