#pragma once

#include "node/options.h"
#include "program/program.h"

namespace caravan {

/// A worker's buffers for pieces.
inline constexpr uint32_t receiving_buffers = 4;

/// How many pieces the coordinator has at each stage.
struct SendingDepths {
  SendingDepths(uint32_t threads, uint32_t node_count)
      : reading(threads + 2), offered(node_count > 1 ? 4 : 0), sending(offered) {}

  uint32_t total() const { return reading + offered + sending; }

  uint32_t reading;
  uint32_t offered;  ///< Hides a round trip of 17 ms on a gigabit link.
  uint32_t sending;
};

/// The most that loading takes on a node beside its Layout, in a cluster of `node_count` whose
/// coordinator reads on `threads`. A pure function.
Bytes loading_memory(const Program& program, Rank rank, uint32_t node_count, uint32_t threads = 16);

/// What a node's weight cache may still take of its memory: little, unless it is on tmpfs.
Bytes cache_memory(const NodeOptions& options);

}  // namespace caravan
