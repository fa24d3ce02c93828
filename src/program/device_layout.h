#pragma once

#include <vector>

#include "program/buffer_limits.h"
#include "program/layout.h"

namespace caravan {

bool gpu_multiplies(WeightType type);
bool gpu_attends(uint32_t head_size);
/// The first thing in these operations that GPUs cannot run, as in "IQ2_XS weights"; or empty.
std::string find_unsupported(const Program& program, Range operations);

/// A part of a Project's matrices, or of an Attend's cache, that lies in one buffer.
struct Slab {
  /// Tiles, as [expert][tile][gate, up], or KV heads, each with a pool of pages.
  Range items;
  uint32_t buffer;
  uint32_t offset;
};

/// Where a batch is described to the shaders, in bytes from the start of its tables.
struct StepTables {
  uint64_t tokens = 0;
  uint64_t outputs = 0;
  uint64_t pages = 0;
  uint64_t bytes = 0;
};

/// Every byte that a node with a GPU will use. The planner adds it up, and the node allocates
/// from it.
struct DeviceLayout {
  /// Attention over a few tokens is divided along the positions, into at most so many tasks.
  static constexpr uint32_t attention_parts = 64;

  /// The work buffer starts with the Program's buffers, where `batches` says, and goes on with the
  /// tables of two batches. So far the host has a copy of it. Then comes the spill: room for what
  /// one operation needs between its shaders.
  Layout batches;
  StepTables tables;
  uint64_t tables_offset = 0;
  uint64_t spill_offset = 0;
  Bytes work_bytes;

  std::vector<uint64_t> vectors;  ///< By `WeightId`: offsets in the buffer of vectors.
  Bytes vector_bytes;
  std::vector<std::vector<Slab>> slabs;  ///< By operation.
  std::vector<Bytes> slab_buffers;
  Bytes staging_bytes;  ///< On the host: weights and pages pass through it.

  Bytes weight_bytes;
  Bytes cache_bytes;

  Bytes device_bytes() const { return weight_bytes + cache_bytes + work_bytes; }
  Bytes host_bytes() const { return Bytes{spill_offset} + staging_bytes; }
  /// Empty, or which of the device's limits it passes and what to do, as a sentence.
  std::string obstacle;
};

DeviceLayout lay_out_on_device(const Assignment& assignment, const BufferLimits& limits);

/// The size of one tile of a Project's matrix, with that of its up matrix.
uint64_t tile_pair_bytes(const Program& program, const Project& project);

}  // namespace caravan
