#pragma once

#include "cli/flags/flags.h"
#include "node/options.h"

namespace caravan {

/// A shell leaves the tilde of --cache-dir=~/weights alone, and so does a systemd unit.
std::string with_home_spelled_out(const std::string& path);

/// `--cache-dir`. Its default is `CARAVAN_CACHE`, or else `caravan` among the user's caches.
void add_cache_folder_flag(Flags& flags, NodeOptions& node);

/// That and `--cache-size`, for a node that keeps weights between jobs.
void add_cache_flags(Flags& flags, NodeOptions& node);

}  // namespace caravan
