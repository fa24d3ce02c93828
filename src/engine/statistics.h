#pragma once

#include <string>
#include <vector>

#include "node/messages.h"
#include "program/cut.h"

// Where the time of Steps went, for `--stats`.

namespace caravan {

/// One Step as the coordinator saw it.
struct StepRecord {
  uint32_t tokens;
  uint32_t outputs;
  float seconds;  ///< Since the Step before it was finished, or since it began, if that is later.
  Bytes fed;      ///< What the coordinator sent, if it holds no weights.

  bool decodes() const { return outputs == tokens; }
};

/// The latest Steps of a plan.
struct StepHistory {
  std::vector<StepRecord> steps;
  std::vector<std::vector<StepCost>> costs;  ///< [node][step]; none for an idle node.
};

/// What one node did in some time.
struct NodeShare {
  double compute_seconds = 0;
  double wait_seconds = 0;  ///< All the rest.
  double sent_bytes = 0;
};

/// Some Steps added up, and divided by their tokens.
struct PerToken {
  uint64_t tokens = 0;
  double seconds = 0;
  std::vector<NodeShare> nodes;
};

PerToken per_token(const StepHistory& history, std::span<const size_t> steps);

/// What most limits the speed.
struct Bottleneck {
  enum class Kind : uint8_t {
    computing,  ///< The nodes' speed; `node` does the most.
    slow_node,  ///< The others of its stage wait for `node`.
    links,      ///< All nodes wait for bytes.
  };
  Kind kind;
  Rank node;
  double share;  ///< Of the time: spent computing, lost to the slow node, or lost on the links.
};

Bottleneck find_bottleneck(const PerToken& cost, const Cut& cut);

}  // namespace caravan
