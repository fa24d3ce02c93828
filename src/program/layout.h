#pragma once

#include <vector>

#include "program/assignment.h"

namespace caravan {

/// What a device adds to a node's needs.
struct DeviceTraits {
  uint32_t threads;
};

/// Of a weight that does not all fit in memory. A dense matrix keeps its first tiles there, and the
/// others in a file. Experts are all in the file, and memory has room for copies of some.
struct StreamedRegion {
  uint64_t file_offset = 0;
  uint32_t kept_tiles = 0;
  uint32_t kept_experts = 0;
};

/// Buffers that streamed tiles pass through, at the very start of the memory.
struct StreamRing {
  static constexpr uint32_t slots = 8;
  /// Reads start and end at multiples of this, in the file and in memory.
  static constexpr uint64_t sector = 4096;

  uint64_t read_bytes = 0;  ///< The most tiles' bytes in one slot.

  uint64_t slot_bytes() const { return round_up(read_bytes, sector) + sector; }
};

/// One weight's tiles, matrix after matrix. Those of a gate and an up matrix alternate, so that
/// their product reads one stream.
struct WeightRegion {
  uint64_t offset = 0;
  uint64_t stride_bytes = 0;
  std::optional<StreamedRegion> streamed;
};

/// One attention layer's cache: for each KV head that the node holds, a pool of pages.
struct CacheRegion {
  uint64_t offset = 0;
  uint64_t head_bytes = 0;
};

/// Where the buffers of one batch of tokens lie. Those never alive together may overlap.
struct BatchLayout {
  std::vector<uint64_t> buffers;  ///< By `BufferId`; set for those of the node's stage.
  /// By operation: for each `Gather` that packs, all nodes' blocks as they travel. It is alive from
  /// the operation before.
  std::vector<uint64_t> wires;
};

/// Every byte that a node will use, as offsets into one block of memory. It is the only memory
/// formula: the planner adds it up, and the node allocates from it.
struct Layout : BatchLayout {
  std::vector<WeightRegion> weights;  ///< By `WeightId`.
  std::vector<CacheRegion> caches;    ///< By operation; set for each `Attend`.
  /// In a tensor group, the buffers' memory may hold two halves of a Step instead: the first like
  /// this, and the second `half_bytes` further.
  BatchLayout half;
  uint64_t half_bytes = 0;
  uint64_t handover = 0;  ///< The residual of both halves, as it enters and leaves the stage.
  uint64_t thread_scratch = 0;
  uint64_t bytes_per_thread = 0;

  Bytes streamed_bytes;  ///< Of weights for which memory has no room.
  StreamRing ring;
  Bytes stream_file_bytes;

  Bytes weight_bytes;  ///< In memory, with the ring.
  Bytes cache_bytes;
  Bytes scratch_bytes;

  Bytes total() const { return weight_bytes + cache_bytes + scratch_bytes; }
};

Layout lay_out(const Assignment& assignment, const DeviceTraits& device);

/// The size of 32 rows of a matrix, or of 32 values of a vector.
uint64_t held_block_bytes(const Weight& weight);

/// Where the tile of a matrix, or the 32 floats of a vector, at `block` of its axis lies.
uint64_t weight_offset(const Assignment& assignment, const Layout& layout, WeightId id,
                       uint32_t matrix, uint32_t block);

/// The size of one block of one row.
constexpr size_t item_bytes(Storage storage) {
  return storage == Storage::quantized ? sizeof(ActivationBlock)
         : storage == Storage::scalars ? sizeof(float)
                                       : block_size * sizeof(float);
}

/// An `ActivationBlock` travels as its codes and its scale, since its sums follow from them.
constexpr size_t wire_item_bytes(Storage storage) {
  return storage == Storage::quantized ? block_size + sizeof(float) : item_bytes(storage);
}

/// What one block of one token takes on the wire, over all of the exchange's buffers.
uint64_t wire_block_bytes(const Program& program, const Gather& gather);
/// Otherwise its one buffer travels as it lies.
bool packs(const Program& program, const Gather& gather);

/// A routing holds where each expert's slots start, and then these words for each slot: its token,
/// its weight, and the choice that it came from.
inline constexpr size_t routing_words_per_slot = 4;

}  // namespace caravan
