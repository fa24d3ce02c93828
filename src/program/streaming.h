#pragma once

#include "program/layout.h"

namespace caravan {

/// The least `weight_memory` that an Assignment can keep to: its vectors, and a ring.
Bytes least_weight_memory(const Assignment& assignment);

/// Places the weights of a Layout that has them all in memory anew, within `weight_memory`. Dense
/// matrices come before experts, since every token reads them. Each matrix streams the same
/// fraction, so that the disk is never idle for long while the rest is multiplied.
void stream_excess(const Assignment& assignment, Layout& layout);

/// Where a tile lies in the file; nothing if its place is at `weight_offset`.
std::optional<uint64_t> streamed_offset(const Assignment& assignment, const Layout& layout,
                                        WeightId id, uint32_t matrix, uint32_t block);

}  // namespace caravan
