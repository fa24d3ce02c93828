#include "comm/local_process.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <optional>
#include <thread>

#include "base/error.h"
#include "os/files.h"
#include "os/interrupt.h"

// Packets on a lifeline. From the coordinator: the members of a Transport, or `halt`. From the
// node: `halt` once it has, or an ErrorKind and a message as its last words.

namespace caravan {
namespace {

constexpr char halt = 'h';

class LocalMembership final : public Membership {
 public:
  LocalMembership(const SharedLinks& links, Rank rank, int lifeline)
      : links_(links), rank_(rank), lifeline_(lifeline) {}

  Transport* next() override {
    std::vector<Rank> members(links_.node_count());
    while (true) {
      const ssize_t length = ::recv(lifeline_, members.data(), members.size() * sizeof(Rank), 0);
      if (length < 0 && errno == EINTR) continue;
      if (length <= 0) return nullptr;
      if (length == sizeof halt) {
        ::send(lifeline_, &halt, sizeof halt, MSG_NOSIGNAL);
        continue;
      }
      members.resize(length / sizeof(Rank));
      const auto end = [](size_t /*index*/) {
        fail_as(ErrorKind::node_lost, "the coordinator has ended this plan.");
      };
      return &transport_.emplace(links_, members, rank_, Lifelines{{lifeline_}, end});
    }
  }

 private:
  const SharedLinks& links_;
  Rank rank_;
  int lifeline_;
  std::optional<SharedMemoryTransport> transport_;
};

// On a thread of its own, so that a long Step is no silence.
[[noreturn]] void beat(SharedLinks::Signals& signals, int lifeline,
                       std::chrono::milliseconds period) {
  pollfd hang_up{lifeline, POLLRDHUP, 0};
  while (::poll(&hang_up, 1, static_cast<int>(period.count())) <= 0) ++signals.heartbeats;
  ::_exit(0);
}

[[noreturn]] void become_node(const SharedLinks& links, Rank rank, int lifeline,
                              std::chrono::milliseconds peer_timeout,
                              const std::function<void(Membership&)>& serve) {
  // Ctrl-C reaches every process of the terminal, but only the coordinator should answer it.
  std::signal(SIGINT, SIG_IGN);
  std::signal(SIGHUP, SIG_IGN);
  std::signal(SIGTERM, SIG_DFL);
  const auto report = [lifeline](ErrorKind kind, const char* message) {
    const std::string text = static_cast<char>(kind) + std::string(message);
    ::send(lifeline, text.data(), text.size(), MSG_NOSIGNAL);
  };
  try {
    std::thread(beat, std::ref(links.signals(rank)), lifeline, peer_timeout / 16).detach();
    LocalMembership membership(links, rank, lifeline);
    serve(membership);
  } catch (const Error& error) {
    report(error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    report(ErrorKind::does_not_fit, "out of memory. Free some, or use a smaller model.");
  } catch (const std::exception& error) {
    report(ErrorKind::node_lost, error.what());
  }
  ::_exit(0);
}

}  // namespace

LocalProcess::LocalProcess(const SharedLinks& links, Rank rank,
                           std::chrono::milliseconds peer_timeout,
                           std::span<const LocalProcess> elders,
                           const std::function<void(Membership&)>& serve)
    : links_(links), rank_(rank), peer_timeout_(peer_timeout) {
  std::array<int, 2> ends{-1, -1};
  const bool linked = ::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0;
  lifeline_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  const pid_t process = linked ? ::fork() : -1;
  if (process < 0) {
    fail("cannot start {} nodes: {}. Ask for fewer.", links.node_count(), last_system_error());
  }
  if (process == 0) {
    // A copy of the coordinator's end would keep a lifeline open after its death.
    ::close(lifeline());
    for (const LocalProcess& elder : elders) ::close(elder.lifeline());
    become_node(links, rank, theirs.number(), peer_timeout, serve);
  }
  process_ = process;
}

LocalProcess::LocalProcess(LocalProcess&& other) noexcept
    : links_(other.links_),
      rank_(other.rank_),
      peer_timeout_(other.peer_timeout_),
      process_(std::exchange(other.process_, 0)),
      lifeline_(std::move(other.lifeline_)) {}

void LocalProcess::link(std::span<const Rank> members) {
  // If it has ended, its lifeline says so at the next wait.
  ::send(lifeline(), members.data(), members.size_bytes(), MSG_NOSIGNAL);
  state_ = State::linked;
}

void LocalProcess::ask_to_halt() {
  if (!alive() || state_ != State::linked) return;
  ::send(lifeline(), &halt, sizeof halt, MSG_NOSIGNAL);
  state_ = State::halting;
}

void LocalProcess::wait_until_halted() {
  while (alive() && state_ == State::halting) {
    pollfd answer{lifeline(), POLLIN, 0};
    const bool answered = ::poll(&answer, 1, 100) > 0;
    throw_if_interrupted();
    if (!answered) {
      check_silence();
      continue;
    }
    char first = 0;
    if (::recv(lifeline(), &first, 1, MSG_PEEK) != 1 || first != halt) report_loss();
    ::recv(lifeline(), &first, 1, 0);
    state_ = State::halted;
  }
}

int LocalProcess::reap() {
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

void LocalProcess::report_loss() {
  std::array<char, 2048> text{};
  const ssize_t length = ::recv(lifeline(), text.data(), text.size() - 1, MSG_DONTWAIT);
  const pid_t process = process_;
  const int status = reap();
  const std::string name = local_node_name(rank_);
  if (length > 0) {
    throw Error(static_cast<ErrorKind>(text[0]), fmt::format("node {}: {}", name, &text[1]), name);
  }
  const std::string cause = WIFSIGNALED(status)
                                ? fmt::format("was ended by signal {} ({})", WTERMSIG(status),
                                              ::strsignal(WTERMSIG(status)))
                                : "exited";
  throw Error(ErrorKind::node_lost,
              fmt::format("node {} is lost: its process, {}, {}. If nobody stopped it, the system "
                          "may be short of memory.",
                          name, process, cause),
              name);
}

void LocalProcess::check_silence() {
  const auto now = std::chrono::steady_clock::now();
  // A long gap between two looks may be Ctrl-Z, which stops all nodes together.
  silence_ += std::min<std::chrono::steady_clock::duration>(now - std::exchange(last_look_, now),
                                                            peer_timeout_ / 4);
  const uint32_t heartbeats = links_.signals(rank_).heartbeats;
  if (std::exchange(heartbeats_seen_, heartbeats) != heartbeats) silence_ = {};
  if (silence_ <= peer_timeout_) return;
  const pid_t process = process_;
  reap();
  const std::string name = local_node_name(rank_);
  throw Error(ErrorKind::node_lost,
              fmt::format("node {} is lost: its process, {}, was silent for {} s.", name, process,
                          std::chrono::duration<double>(peer_timeout_).count()),
              name);
}

}  // namespace caravan
