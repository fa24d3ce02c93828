#pragma once

#include "backend/backend.h"
#include "base/json.h"

namespace caravan {

/// Prints each kind of operation's time, and the share of its limit that it reached: the time that
/// its reading or its multiplying must take at least, whichever is longer, over the time it took.
/// Returns the same as JSON.
Json show_profile(std::vector<ProfileEntry> entries, const DeviceLimits& limits);

}  // namespace caravan
