#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "comm/cluster.h"
#include "comm/local_process.h"

namespace caravan {

inline constexpr uint32_t max_local_nodes = 64;

/// Nodes on this machine: this process as the coordinator, and a forked process for each other one.
/// They end with this object, or with this process however it ends.
class LocalCluster final : public Cluster {
 public:
  /// Each new process runs one of `forked`. Make the cluster before starting threads or opening a
  /// model, since a child begins with all that its parent holds.
  LocalCluster(const std::vector<ServeJob>& forked, std::chrono::milliseconds peer_timeout);
  /// For nodes that serve one Transport only.
  LocalCluster(uint32_t nodes, const std::function<void(Transport&)>& serve);

  Transport& connect() override;
  bool outlives_nodes() const override { return true; }

  /// The current one, connected if there is none yet.
  Transport& transport() { return transport_ ? *transport_ : connect(); }

 private:
  void halt_nodes();

  SharedLinks links_;
  std::vector<LocalProcess> processes_;
  std::optional<SharedMemoryTransport> transport_;
};

}  // namespace caravan
