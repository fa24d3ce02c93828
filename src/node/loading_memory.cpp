#include "node/loading_memory.h"

#include <algorithm>

#include "node/weight_cache.h"

namespace caravan {

Bytes loading_memory(const Program& program, Rank rank, uint32_t node_count, uint32_t threads) {
  const uint64_t buffer = largest_piece(program).count;
  const uint64_t pieces = PieceGrid(program).size();
  // A piece that several nodes share is on the list of each.
  uint64_t listed = pieces;
  for (const Weight& weight : program.weights) {
    const uint32_t holders = weight.reach == Reach::all
                                 ? node_count
                                 : std::min(node_count, program[weight.axis].blocks());
    listed += uint64_t{weight.matrices} * (holders - 1);
  }
  if (rank == Rank::coordinator) {
    // Each thread may be converting, from as many bytes again.
    return {buffer * (SendingDepths(threads, node_count).total() + threads) + 32 * pieces +
            20 * listed};
  }
  return {buffer * (receiving_buffers + 1) + 24 * pieces};
}

Bytes cache_memory(const NodeOptions& options) {
  if (!has_weight_cache(options)) return {};
  WeightCache cache(options);
  if (!cache.folder().fault().empty()) return {};
  if (!cache.folder().is_in_memory()) return mebibytes(1);  // Its list of files.
  const CacheFolder::Usage usage = cache.folder().measure();
  return {std::max(usage.limit, usage.used).count - usage.used.count};
}

}  // namespace caravan
