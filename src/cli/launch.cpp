#include "cli/launch.h"

#include "cli/ranks.h"
#include "cli/worker_search.h"
#include "comm/local_cluster.h"
#include "comm/tcp/mixed_cluster.h"
#include "node/loading_memory.h"
#include "node/worker.h"

namespace caravan {

void add_launch_flags(Flags& flags, LaunchOptions& launch) {
  flags.number("--local", "Nodes on this machine, this process included", launch.local_nodes, 1,
               max_local_nodes);
  add_worker_choice_flags(flags, launch.workers);
  add_peer_timeout_flag(flags, launch.peer_timeout);
  flags.then([&] {
    if (launch.workers.discover && flags.given("--shares"))
      fail_as(ErrorKind::usage, "--shares needs the workers named, in its order, not `auto`.");
  });
}

void add_peer_timeout_flag(Flags& flags, std::chrono::milliseconds& timeout) {
  flags.value("--peer-timeout", "S", "Seconds of silence after which a node is lost (default: 4)",
              [&timeout](const std::string& text) {
                const auto seconds = parse_number<double>("--peer-timeout", text, 0.1, 3600);
                timeout = std::chrono::milliseconds(static_cast<int64_t>(1000 * seconds));
              });
}

std::unique_ptr<Cluster> launch_cluster(const LaunchOptions& launch, const NodeOptions& node) {
  if (rank_count() > 1) return cluster_of_ranks(launch);
  std::vector<ServeJob> forked;
  while (forked.size() + 1 < launch.local_nodes) {
    NodeOptions own = node;
    if (!launch.gpus.empty()) {
      own.gpu = launch.gpus[forked.size()];
      // They only pack weights, while loading.
      own.threads = std::min(own.threads, receiving_buffers);
    }
    forked.emplace_back([own](Membership& membership) { serve_job(membership, own); });
  }
  if (!launch.workers.any()) return std::make_unique<LocalCluster>(forked, launch.peer_timeout);
  const Key key = find_key(launch.workers.key_file);
  return make_mixed_cluster(forked, list_workers(launch.workers, key, launch.peer_timeout), key,
                            launch.peer_timeout);
}

}  // namespace caravan
