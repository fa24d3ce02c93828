#pragma once

#include "node/options.h"
#include "program/program.h"

namespace caravan {

/// The most that loading takes on a node beside its Layout, in a cluster of `node_count`. A pure
/// function.
Bytes loading_memory(const Program& program, Rank rank, uint32_t node_count);

/// What a node's weight cache may still take of its memory: nothing, unless it is on tmpfs.
Bytes cache_memory(const NodeOptions& options);

}  // namespace caravan
