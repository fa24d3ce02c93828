#pragma once

#include <memory>

#include "comm/cluster.h"
#include "comm/tcp/endpoint.h"
#include "comm/tcp/key.h"

namespace caravan {

/// This process as the coordinator of standing workers. It dials them and accepts no connection.
///
/// It takes all the workers now, or fails naming one, so that a mistake shows before a long
/// download. They are free when the cluster is destroyed. A thread for each trades heartbeats with
/// it, and dials it again and again while it is absent. A node's name is `to_string` of its
/// Endpoint, unless `names` has one at its index.
std::unique_ptr<Cluster> make_tcp_cluster(const std::vector<Endpoint>& workers, const Key& key,
                                          std::chrono::milliseconds peer_timeout,
                                          const std::vector<std::string>& names = {});

}  // namespace caravan
