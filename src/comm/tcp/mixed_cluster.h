#pragma once

#include <memory>

#include "comm/tcp/standing_worker.h"

namespace caravan {

/// Like `make_tcp_cluster`, with `local_nodes` on this machine, this process included. The others
/// are forked workers on loopback, which come before the listed ones and end with the cluster or
/// with the calling thread. Call it before starting threads or opening a model.
std::unique_ptr<Cluster> make_mixed_cluster(uint32_t local_nodes,
                                            const StandingWorker::Serve& serve,
                                            const std::vector<Endpoint>& workers, const Key& key,
                                            std::chrono::milliseconds peer_timeout);

}  // namespace caravan
