#pragma once

#include <condition_variable>
#include <mutex>

#include "server/http/shared_room.h"

namespace caravan {

/// Lets only so many threads in at once.
class Gate {
 public:
  explicit Gate(uint32_t places) : free_(places) {}

  void lock() {
    std::unique_lock lock(mutex_);
    freed_.wait(lock, [this] { return free_ > 0; });
    --free_;
  }
  void unlock() {
    const std::lock_guard lock(mutex_);
    ++free_;
    freed_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable freed_;
  uint32_t free_;
};

/// What bounds the memory that all requests take together, once their bodies are read.
struct RequestMemory {
  /// Parsed JSON, a rendered template and a grammar take many times a body's size, so only a few
  /// requests are prepared at once. Small ones never wait for large ones.
  static constexpr uint32_t small_places = 4;
  Gate small{small_places};
  Gate large{1};

  /// A schema of a hundred bytes can compile to 16 MB, which its request holds even while it waits.
  SharedRoom grammars{mebibytes(32), kibibytes(128)};
};

}  // namespace caravan
