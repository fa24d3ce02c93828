#include "comm/tcp/control_link.h"

#include <algorithm>
#include <utility>

namespace caravan::tcp {

ControlLink::ControlLink(std::unique_ptr<Channel> channel, Duration peer_timeout)
    : channel_(std::move(channel)), peer_timeout_(peer_timeout) {}

Duration ControlLink::period() const {
  return std::clamp(peer_timeout_ / 20, Duration{5}, Duration{1000});
}

void ControlLink::send(const Message& message) {
  try {
    send_message(*channel_, message);
  } catch (const LinkFailure&) {
    // The channel remembers, and the other end's last words may still be there to read.
  }
}

void ControlLink::call(uint32_t roll_call) {
  roll_call_ = roll_call;
  last_beat_ = Clock::now();
  send(Beat{roll_call});
}

void ControlLink::tend(FunctionRef<void(const Message&)> hear) {
  const Clock::time_point now = Clock::now();
  // A long gap between two looks was our own, as when a whole virtual machine is paused.
  silence_ += std::min<Clock::duration>(now - std::exchange(last_look_, now), peer_timeout_ / 4);
  // Before reading: if this fails, the other end has gone, and its last words are there by now.
  if (now - last_beat_ >= period() * 3 / 4) call(roll_call_);
  while (const std::optional<Message> message = receive_message(*channel_)) {
    silence_ = {};
    hear(*message);
  }
  // The other end may have stalled just before its next beat was due.
  if (silence_ > peer_timeout_ + 2 * period()) {
    throw LinkFailure("it was silent for " + in_seconds(peer_timeout_));
  }
  channel_->flush();
}

}  // namespace caravan::tcp
