#include "engine/start_nodes.h"

#include "comm/local_cluster.h"
#include "comm/tcp/mixed_cluster.h"
#include "node/loading_memory.h"
#include "node/worker.h"

namespace caravan {

std::unique_ptr<Cluster> start_nodes(uint32_t local_nodes, const NodeOptions& node,
                                     const std::vector<Endpoint>& workers, const Key& key,
                                     std::chrono::milliseconds peer_timeout,
                                     const std::vector<uint32_t>& gpus) {
  std::vector<ServeJob> forked;
  while (forked.size() + 1 < local_nodes) {
    NodeOptions own = node;
    if (!gpus.empty()) {
      own.gpu = gpus[forked.size()];
      // They only pack weights, while loading.
      own.threads = std::min(own.threads, receiving_buffers);
    }
    forked.emplace_back([own](Membership& membership) { serve_job(membership, own); });
  }
  if (workers.empty()) return std::make_unique<LocalCluster>(forked, peer_timeout);
  return make_mixed_cluster(forked, workers, key, peer_timeout);
}

}  // namespace caravan
