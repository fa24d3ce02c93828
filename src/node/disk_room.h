#pragma once

#include <string_view>

#include "node/options.h"

namespace caravan {

/// For a file that a job wants in a standing worker's cache folder, as "swap space". Fails unless
/// the worker's owner lends that much, and the disk keeps its reserve. Other nodes are their user's
/// own, and may take what there is.
void require_disk_room(std::string_view purpose, Bytes size, const NodeOptions& options);

}  // namespace caravan
