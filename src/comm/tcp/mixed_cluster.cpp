#include "comm/tcp/mixed_cluster.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <deque>

#include "base/error.h"
#include "comm/shared_memory.h"
#include "comm/tcp/tcp_cluster.h"
#include "os/files.h"

namespace caravan {
namespace {

class ForkedWorker {
 public:
  ForkedWorker(const Key& key, const ServeJob& serve) {
    StandingWorker worker({"127.0.0.1", 0}, key);
    address_ = worker.address();
    const pid_t parent = ::getpid();
    process_ = ::fork();
    if (process_ < 0) fail("cannot start a node: {}. Ask for fewer.", last_system_error());
    if (process_ > 0) return;
    // Ctrl-C reaches every process of the terminal, but only the coordinator should answer it.
    for (const int signal : {SIGINT, SIGHUP}) std::signal(signal, SIG_IGN);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
      if (::getppid() == parent) worker.run(serve, [](const std::string& /*line*/) {});
    } catch (const std::exception&) {
      ::_exit(1);
    }
    ::_exit(0);
  }
  ForkedWorker(const ForkedWorker&) = delete;
  ForkedWorker& operator=(const ForkedWorker&) = delete;

  ~ForkedWorker() {
    ::kill(process_, SIGKILL);
    while (::waitpid(process_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }

  const Endpoint& address() const { return address_; }

 private:
  Endpoint address_;
  pid_t process_;
};

class MixedCluster final : public Cluster {
 public:
  MixedCluster(const std::vector<ServeJob>& forked, const std::vector<Endpoint>& workers,
               const Key& key, std::chrono::milliseconds peer_timeout) {
    std::vector<Endpoint> all;
    std::vector<std::string> names;
    for (const ServeJob& serve : forked) {
      all.push_back(forked_.emplace_back(key, serve).address());
      names.push_back(local_node_name(rank_at(forked_.size())));
    }
    all.insert(all.end(), workers.begin(), workers.end());
    mesh_ = make_tcp_cluster(all, key, peer_timeout, names);
  }

  Transport& connect() override { return mesh_->connect(); }
  bool outlives_nodes() const override { return true; }
  bool nodes_may_return() const override { return true; }
  bool node_returned() override { return mesh_->node_returned(); }

 private:
  std::deque<ForkedWorker> forked_;
  std::unique_ptr<Cluster> mesh_;
};

}  // namespace

std::unique_ptr<Cluster> make_mixed_cluster(const std::vector<ServeJob>& forked,
                                            const std::vector<Endpoint>& workers, const Key& key,
                                            std::chrono::milliseconds peer_timeout) {
  return std::make_unique<MixedCluster>(forked, workers, key, peer_timeout);
}

}  // namespace caravan
