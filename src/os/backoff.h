#pragma once

#include <chrono>
#include <thread>

namespace caravan {

/// Waiting for another thread or node: spin at first, since most waits are microseconds; then
/// yield, since there may be more of us than cores; and at last tell the caller to sleep.
class Backoff {
 public:
  /// Waits a moment. False once it is time to sleep instead.
  bool pause() {
    if (++rounds_ < spin_rounds) {
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("isb");
#endif
      return true;
    }
    const auto now = std::chrono::steady_clock::now();
    if (rounds_ == spin_rounds) sleep_from_ = now + patience;
    std::this_thread::yield();
    return now < sleep_from_;
  }

 private:
  static constexpr uint64_t spin_rounds = 256;
  /// Longer than the gap between two tokens, so that nobody sleeps during an answer.
  static constexpr std::chrono::milliseconds patience{2};

  uint64_t rounds_ = 0;
  std::chrono::steady_clock::time_point sleep_from_;
};

}  // namespace caravan
