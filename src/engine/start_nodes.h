#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "comm/cluster.h"
#include "comm/tcp/endpoint.h"
#include "comm/tcp/key.h"
#include "node/options.h"

namespace caravan {

/// A job's nodes: so many on this machine, this process included, and then the standing workers,
/// who alone need the key. Call it before opening a model, on a thread that lasts as long as the
/// cluster: it may fork. `gpus` is empty, or has the device of each local node but this process.
std::unique_ptr<Cluster> start_nodes(uint32_t local_nodes, const NodeOptions& node,
                                     const std::vector<Endpoint>& workers, const Key& key,
                                     std::chrono::milliseconds peer_timeout,
                                     const std::vector<uint32_t>& gpus = {});

}  // namespace caravan
