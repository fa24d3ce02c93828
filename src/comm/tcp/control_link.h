#pragma once

#include "base/function_ref.h"
#include "comm/tcp/protocol.h"

namespace caravan::tcp {

/// Either end of the connection that a coordinator keeps to a worker for a whole job. A thread that
/// computes nothing tends it, so a slow node is never a silent one. Use it under a lock.
class ControlLink {
 public:
  ControlLink(std::unique_ptr<Channel> channel, Duration peer_timeout);

  /// A failure shows at the next `tend`.
  void send(const Message& message);
  /// Sends a Beat now, and has later ones carry the same number.
  void call(uint32_t roll_call);
  uint32_t roll_call() const { return roll_call_; }

  /// Hands over what has come, and beats when it is time. Throws LinkFailure if the other end is
  /// gone or has been silent for too long.
  void tend(FunctionRef<void(const Message&)> hear);
  /// `tend` is due when this is ready, and after each period.
  pollfd wish() const { return channel_->wish(); }
  Duration period() const;

 private:
  std::unique_ptr<Channel> channel_;
  Duration peer_timeout_;
  uint32_t roll_call_ = 0;
  Clock::time_point last_beat_ = Clock::now();
  Clock::time_point last_look_ = Clock::now();
  Clock::duration silence_{};
};

}  // namespace caravan::tcp
