#pragma once

#include <cstdint>

namespace caravan {

/// Allocations since the first call, in this process and in all that it has forked since then.
uint64_t allocation_count();

}  // namespace caravan
