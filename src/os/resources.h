#pragma once

#include <cstdint>
#include <string>

#include "base/units.h"

// What this process may really use. `root` is put before the paths in /proc and /sys, for tests.

namespace caravan {

/// Physical cores within its affinity mask and its cgroups' CPU quota; at least 1.
uint32_t usable_cores(const std::string& root = "");

/// The least of the machine's available memory and the room in its cgroups, v1 or v2, where file
/// cache that can be reclaimed counts as room.
Bytes usable_memory(const std::string& root = "");

Bytes resident_memory();
Bytes peak_resident_memory();

}  // namespace caravan
