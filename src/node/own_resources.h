#pragma once

#include <vector>

#include "comm/transport.h"
#include "node/options.h"

namespace caravan {

/// What a node knows of its memory and its processor, unaware of others that may share them.
struct OwnResources {
  NodeResources resources;
  Bytes held;  ///< The part of its pools' sizes that it has taken already.
  bool given = false;
  /// What a card's node has yet to take of its host's pools, which it is not planned in.
  std::vector<MemoryPool> claims;
  CARAVAN_FIELDS(resources, held, given, claims)
};

/// `kept` is resident memory that will be given back before the next plan's is taken.
OwnResources own_resources(const NodeOptions& options, const Transport& transport, Bytes kept);

/// All nodes' resources, with one size for each pool that several of them report.
std::vector<NodeResources> with_pools_joined(std::vector<OwnResources> reports);

/// What a node may take of its machine's main memory, as if it were alone there.
Bytes host_budget(const NodeOptions& options, const Transport& transport);

}  // namespace caravan
