#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "base/units.h"
#include "kernels/cache_page.h"
#include "node/options.h"
#include "plan/split.h"

namespace caravan {

struct EngineOptions {
  NodeOptions node;  ///< The coordinator's own.
  std::vector<double> shares;
  std::optional<Bytes> memory;  ///< For this machine's nodes together; by default what is usable.
  bool stream_weights = false;  ///< Whether weights that do not fit are read from disks.
  Bytes reserved;               ///< What the caller will still allocate in this process.

  std::optional<uint32_t> context;
  uint32_t sequences = 1;
  uint32_t step_tokens = 256;
  uint32_t step_outputs = 1;
  CacheType cache_type = CacheType::f16;
  bool quantize_activations = true;

  Split split = Split::automatic;
  Goal goal = Goal::decoding;
  bool step_tokens_are_fixed = false;  ///< Otherwise they are lessened if memory is short.
  bool always_measure = false;         ///< Even where no choice depends on the nodes' speeds.

  /// The sequences share one cache, as large as fits, in place of a whole context for each.
  bool share_cache = false;
  std::optional<uint32_t> cache_positions;  ///< The size of that cache.
  Bytes swap_space;                         ///< On each node's disk, for pre-empted sequences.

  /// The other nodes include this machine's GPUs, so this CPU holds only what they cannot.
  bool cpu_is_spare = false;
  std::optional<uint32_t> gpu_layers;  ///< Then it keeps exactly the others.
  /// By node name: for GPUs that have refused memory which they reported as free.
  std::vector<std::pair<std::string, Bytes>> lowered_budgets;

  /// How long to wait for a lost node, if the rest cannot hold the model.
  std::chrono::milliseconds return_timeout = std::chrono::seconds(60);
};

}  // namespace caravan
