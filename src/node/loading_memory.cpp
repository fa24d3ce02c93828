#include "node/loading_memory.h"

#include "program/pieces.h"

namespace caravan {

Bytes loading_memory(const Program& program, Rank rank, uint32_t /*node_count*/) {
  return {largest_piece(program).count * (rank == Rank::coordinator ? 16 : 1)};
}

Bytes cache_memory(const NodeOptions& /*options*/) { return {}; }

}  // namespace caravan
