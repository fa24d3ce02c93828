#include "cli/launch.h"

#include "cli/ranks.h"
#include "comm/local_cluster.h"
#include "node/worker.h"

namespace caravan {

void add_launch_flags(Flags& flags, LaunchOptions& launch) {
  flags.number("--local", "Nodes on this machine, this process included", launch.local_nodes, 1,
               max_local_nodes);
  flags.value("--peer-timeout", "S", "Seconds of silence after which a node is lost (default: 4)",
              [&launch](const std::string& text) {
                const auto seconds = parse_number<double>("--peer-timeout", text, 0.1, 3600);
                launch.peer_timeout =
                    std::chrono::milliseconds(static_cast<int64_t>(1000 * seconds));
              });
}

std::unique_ptr<Cluster> launch_cluster(const LaunchOptions& launch, const NodeOptions& node) {
  if (rank_count() > 1) return cluster_of_ranks(launch);
  return std::make_unique<LocalCluster>(
      launch.local_nodes, [&](Membership& membership) { serve_job(membership, node); },
      launch.peer_timeout);
}

}  // namespace caravan
