#pragma once

#include <cstdlib>
#include <string>

namespace caravan {

/// The path of `name` in the shared data. A test skips if nothing is there.
inline std::string shared_data_path(const std::string& name) {
  const char* given = std::getenv("CARAVAN_SHARED");
  return std::string(given != nullptr ? given : "../shared/data") + "/" + name;
}

}  // namespace caravan
