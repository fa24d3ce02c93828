#pragma once

#include "cli/flags.h"
#include "node/options.h"

namespace caravan {

/// `--cache-dir`. Its default is `CARAVAN_CACHE`, or else `caravan` among the user's caches.
void add_cache_folder_flag(Flags& flags, NodeOptions& node);

/// That and `--cache-size`, for a node that keeps weights between jobs.
void add_cache_flags(Flags& flags, NodeOptions& node);

}  // namespace caravan
