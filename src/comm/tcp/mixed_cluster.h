#pragma once

#include <memory>

#include "comm/tcp/standing_worker.h"

namespace caravan {

/// Like `make_tcp_cluster`, with more nodes on this machine. They are forked workers on loopback,
/// which come before the listed ones and end with the cluster or with the calling thread. Call it
/// before starting threads or opening a model.
std::unique_ptr<Cluster> make_mixed_cluster(const std::vector<ServeJob>& forked,
                                            const std::vector<Endpoint>& workers, const Key& key,
                                            std::chrono::milliseconds peer_timeout);

}  // namespace caravan
