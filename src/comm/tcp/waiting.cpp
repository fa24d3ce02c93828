#include "comm/tcp/waiting.h"

#include <sys/eventfd.h>

#include <algorithm>

#include "base/error.h"
#include "os/files.h"

namespace caravan::tcp {

Bell::Bell() : event_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!event_) fail("cannot link the nodes: {}. Raise `ulimit -n`.", last_system_error());
}

void Bell::ring() {
  const std::scoped_lock lock(mutex_);
  rung_ = true;
  ::eventfd_write(event_.number(), 1);
}

bool Bell::take() {
  if (!rung_) return false;
  const std::scoped_lock lock(mutex_);
  rung_ = false;
  eventfd_t rings = 0;
  ::eventfd_read(event_.number(), &rings);
  return true;
}

void Bell::wait(Duration most) const {
  pollfd event = wish();
  if (!rung_) wait_for_any({&event, 1}, most);
}

void wait_for_any(std::span<pollfd> wishes, Duration most) {
  ::poll(wishes.data(), wishes.size(), static_cast<int>(std::max(most, Duration{0}).count()));
}

void Patience::check() const {
  if (stop_ != nullptr && stop_->rung()) throw LinkFailure("the job has ended");
  if (Clock::now() >= deadline_) throw LinkFailure("it did not answer in " + in_seconds(limit_));
}

void Patience::wait(std::vector<pollfd>& wishes) const {
  check();
  if (stop_ != nullptr) wishes.push_back(stop_->wish());
  wait_for_any(wishes, std::chrono::ceil<Duration>(deadline_ - Clock::now()));
  if (stop_ != nullptr) wishes.pop_back();
}

std::string in_seconds(Duration duration) {
  return fmt::format("{} s", std::chrono::duration<double>(duration).count());
}

}  // namespace caravan::tcp
