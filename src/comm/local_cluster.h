#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "comm/shared_memory.h"

namespace caravan {

inline constexpr uint32_t max_local_nodes = 64;

std::string local_node_name(Rank rank);

/// Nodes on this machine: this process as the coordinator, and a forked process for each other one.
/// They end with this object, or with this process however it ends.
class LocalCluster {
 public:
  /// Each new process runs `serve`, which may throw. Make the cluster before starting threads or
  /// opening a model, since a child begins with all that its parent holds.
  LocalCluster(uint32_t nodes, const std::function<void(Transport&)>& serve);

  Transport& transport() { return *transport_; }

 private:
  class Child {
   public:
    Child(pid_t process, Descriptor lifeline) : process_(process), lifeline_(std::move(lifeline)) {}
    Child(Child&& other) noexcept
        : process_(std::exchange(other.process_, 0)), lifeline_(std::move(other.lifeline_)) {}
    ~Child() { reap(); }

    /// A socket that closes when either side ends. A failing child writes its error there first.
    int lifeline() const { return lifeline_.number(); }
    [[noreturn]] void report_loss(const std::string& name);

   private:
    int reap();

    pid_t process_;
    Descriptor lifeline_;
  };

  [[noreturn]] void become_node(Rank rank, int lifeline,
                                const std::function<void(Transport&)>& serve);

  SharedLinks links_;
  std::vector<Child> children_;
  std::optional<SharedMemoryTransport> transport_;
};

}  // namespace caravan
