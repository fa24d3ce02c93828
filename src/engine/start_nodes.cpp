#include "engine/start_nodes.h"

#include "comm/local_cluster.h"
#include "comm/tcp/mixed_cluster.h"
#include "node/worker.h"

namespace caravan {

std::unique_ptr<Cluster> start_nodes(uint32_t local_nodes, const NodeOptions& node,
                                     const std::vector<Endpoint>& workers, const Key& key,
                                     std::chrono::milliseconds peer_timeout) {
  const auto serve = [&](Membership& membership) { serve_job(membership, node); };
  if (workers.empty()) return std::make_unique<LocalCluster>(local_nodes, serve, peer_timeout);
  return make_mixed_cluster(local_nodes, serve, workers, key, peer_timeout);
}

}  // namespace caravan
