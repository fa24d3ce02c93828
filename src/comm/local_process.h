#pragma once

#include <sys/types.h>

#include <functional>
#include <span>

#include "comm/cluster.h"
#include "comm/shared_memory.h"

namespace caravan {

/// A forked node, as its coordinator sees it. It ends with this object.
class LocalProcess {
 public:
  /// `elders` are those forked before it.
  LocalProcess(const SharedLinks& links, Rank rank, std::chrono::milliseconds peer_timeout,
               std::span<const LocalProcess> elders, const std::function<void(Membership&)>& serve);
  LocalProcess(LocalProcess&& other) noexcept;
  ~LocalProcess() { reap(); }

  Rank rank() const { return rank_; }
  bool alive() const { return process_ != 0; }
  /// A socket that becomes readable when the process has failed or ended.
  int lifeline() const { return lifeline_.number(); }

  /// Gives it a Transport to these nodes.
  void link(std::span<const Rank> members);
  /// Ends that Transport.
  void ask_to_halt();
  /// Returns once it touches the rings no more, or throws if it is lost first.
  void wait_until_halted();

  /// Both end the process if they throw.
  [[noreturn]] void report_loss();
  void check_silence();

 private:
  int reap();

  const SharedLinks& links_;
  Rank rank_;
  std::chrono::milliseconds peer_timeout_;
  pid_t process_ = 0;
  Descriptor lifeline_;
  enum class State { halted, linked, halting } state_ = State::halted;
  uint32_t heartbeats_seen_ = 0;
  std::chrono::steady_clock::time_point last_look_;
  std::chrono::steady_clock::duration silence_{};
};

}  // namespace caravan
