#pragma once

#include <poll.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <span>
#include <stdexcept>
#include <vector>

#include "comm/tcp/probe.h"
#include "os/descriptor.h"

namespace caravan::tcp {

using Clock = std::chrono::steady_clock;
using Duration = std::chrono::milliseconds;

/// Why a connection is of no use, as a phrase about its other end: "it closed the connection".
/// Whoever catches it knows that end's name.
class LinkFailure : public std::runtime_error {
 public:
  explicit LinkFailure(const std::string& cause, WorkerState state = WorkerState::unreachable)
      : std::runtime_error(cause), state_(state) {}

  WorkerState state() const { return state_; }

 private:
  WorkerState state_;
};

/// Wakes a thread that waits for sockets. Change what it should see, then ring.
class Bell {
 public:
  Bell();

  void ring();
  bool rung() const { return rung_; }
  /// Whether it has rung since the last call. No system call if not.
  bool take();
  pollfd wish() const { return {event_.number(), POLLIN, 0}; }
  /// Returns once it has rung, on a signal, or after `most`.
  void wait(Duration most) const;

 private:
  std::mutex mutex_;  ///< Keeps the two in step.
  Descriptor event_;
  std::atomic<bool> rung_ = false;
};

/// How often a thread that waits for a bell looks for a signal that another thread has caught.
inline constexpr Duration signal_period{200};

/// Returns once one is ready, on a signal, or after `most`.
void wait_for_any(std::span<pollfd> wishes, Duration most);

/// The deadline of one attempt.
class Patience {
 public:
  /// It also ends when `stop` rings.
  explicit Patience(Duration limit, const Bell* stop = nullptr)
      : limit_(limit), deadline_(Clock::now() + limit), stop_(stop) {}

  /// Throws LinkFailure once it has ended.
  void check() const;
  /// That, and then a wait until one is ready, or shorter.
  void wait(std::vector<pollfd>& wishes) const;

 private:
  Duration limit_;
  Clock::time_point deadline_;
  const Bell* stop_;
};

/// "4 s", "0.25 s".
std::string in_seconds(Duration duration);

}  // namespace caravan::tcp
