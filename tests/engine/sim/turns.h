#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

namespace caravan::sim {

/// Lets exactly one of several threads run, so that their order is the simulation's choice.
class Turns {
 public:
  explicit Turns(size_t threads) : wake_(threads) {}

  void give(size_t to) {
    const std::lock_guard lock(mutex_);
    current_ = to;
    wake_[to].notify_one();
  }

  void await(size_t self) {
    std::unique_lock lock(mutex_);
    wake_[self].wait(lock, [&] { return current_ == self; });
  }

 private:
  std::mutex mutex_;
  std::vector<std::condition_variable> wake_;
  size_t current_ = 0;
};

}  // namespace caravan::sim
