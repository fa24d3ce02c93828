#include "comm/local_cluster.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/error.h"
#include "os/files.h"

namespace caravan {

std::string local_node_name(Rank rank) { return fmt::format("local:{}", index_of(rank)); }

LocalCluster::LocalCluster(uint32_t nodes, const std::function<void(Transport&)>& serve)
    : links_(nodes) {
  Lifelines lifelines{.report_loss = [this](size_t child) {
    children_[child].report_loss(local_node_name(rank_at(child + 1)));
  }};
  for (uint32_t node = 1; node < nodes; ++node) {
    std::array<int, 2> ends{-1, -1};
    const bool linked = ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0;
    Descriptor ours(ends[0]);
    const Descriptor theirs(ends[1]);
    const pid_t process = linked ? ::fork() : -1;
    if (process < 0) fail("cannot start {} nodes: {}. Ask for fewer.", nodes, last_system_error());
    if (process == 0) {
      // A copy of the coordinator's end would keep a lifeline open after its death.
      ::close(ours.number());
      for (const Child& elder : children_) ::close(elder.lifeline());
      become_node(rank_at(node), theirs.number(), serve);
    }
    lifelines.descriptors.push_back(ours.number());
    children_.emplace_back(process, std::move(ours));
  }
  transport_.emplace(links_, Rank::coordinator, std::move(lifelines));
}

void LocalCluster::become_node(Rank rank, int lifeline,
                               const std::function<void(Transport&)>& serve) {
  // Ctrl-C reaches every process of the terminal, but only the coordinator should answer it.
  std::signal(SIGINT, SIG_IGN);
  std::signal(SIGHUP, SIG_IGN);
  std::signal(SIGTERM, SIG_DFL);
  const auto report = [lifeline](ErrorKind kind, const char* message) {
    const std::string text = static_cast<char>(kind) + std::string(message);
    ::send(lifeline, text.data(), text.size(), MSG_NOSIGNAL);
  };
  try {
    SharedMemoryTransport transport(links_, rank,
                                    {{lifeline}, [](size_t /*index*/) { ::_exit(0); }});
    serve(transport);
  } catch (const Error& error) {
    report(error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    report(ErrorKind::does_not_fit, "out of memory. Free some, or use a smaller model.");
  } catch (const std::exception& error) {
    report(ErrorKind::node_lost, error.what());
  }
  ::_exit(0);
}

int LocalCluster::Child::reap() {
  int status = 0;
  if (process_ != 0) {
    // A node holds nothing worth saving, and this ends even a stopped one.
    ::kill(process_, SIGKILL);
    while (::waitpid(process_, &status, 0) < 0 && errno == EINTR) {
    }
  }
  process_ = 0;
  return status;
}

void LocalCluster::Child::report_loss(const std::string& name) {
  std::array<char, 2048> text{};
  const ssize_t length = ::recv(lifeline(), text.data(), text.size() - 1, MSG_DONTWAIT);
  const pid_t process = process_;
  const int status = reap();
  if (length > 0) {
    throw Error(static_cast<ErrorKind>(text[0]), fmt::format("node {}: {}", name, &text[1]), name);
  }
  const std::string cause = WIFSIGNALED(status)
                                ? fmt::format("was ended by signal {} ({})", WTERMSIG(status),
                                              ::strsignal(WTERMSIG(status)))
                                : "exited";
  throw Error(
      ErrorKind::node_lost,
      fmt::format("node {} is lost: its process, {}, {}. If nobody stopped it, the system may "
                  "be short of memory. Run the command again.",
                  name, process, cause),
      name);
}

}  // namespace caravan
