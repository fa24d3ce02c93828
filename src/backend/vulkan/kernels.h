#pragma once

#include "backend/vulkan/pipelines.h"

// Which kernel an operation gets, and how its work is divided.

namespace caravan::vulkan {

/// The rows of input that one workgroup of a product takes. `experts` is 0 for a dense one.
uint32_t chunk_rows(uint32_t rows, uint32_t experts);
/// How many such chunks there are, at most.
uint32_t chunk_count(uint32_t rows, uint32_t experts);
uint32_t experts_of(const Program& program, const Project& project);
Kernel product_kernel(const Program& program, const Project& project, uint32_t rows);

/// What one workgroup of an attention takes.
struct AttentionTile {
  uint32_t group;  ///< Query heads for each KV head.
  uint32_t heads;
  uint32_t tokens;
};
AttentionTile attention_tile(const Program& program, const Attend& attend, bool decoding);
Kernel attention_kernel(const Assignment& assignment, const Attend& attend, bool decoding);
Kernel heads_kernel(const Assignment& assignment, BufferId heads);

/// All that any Step within the Capacity can need, with repetitions.
std::vector<Kernel> kernels_of(const Assignment& assignment);

}  // namespace caravan::vulkan
