#include "cli/job/launch.h"

#include "cli/job/ranks.h"
#include "cli/job/worker_search.h"
#include "comm/local_cluster.h"
#include "engine/start_nodes.h"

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
  if (!launch.workers.any())
    return start_nodes(launch.local_nodes, node, {}, {}, launch.peer_timeout, launch.gpus);
  const Key key = find_key(launch.workers.key_file);
  return start_nodes(launch.local_nodes, node,
                     list_workers(launch.workers, key, launch.peer_timeout), key,
                     launch.peer_timeout, launch.gpus);
}

}  // namespace caravan
