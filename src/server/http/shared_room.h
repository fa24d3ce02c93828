#pragma once

#include <atomic>

#include "base/units.h"

namespace caravan {

/// Memory that all calls draw on for things of one kind. Any thread may use it.
class SharedRoom {
 public:
  /// The first `own` bytes of each Claim do not count, so large ones never keep small ones out.
  SharedRoom(Bytes size, Bytes own) : size_(size), own_(own) {}

  /// One call's part, which is free again when this goes.
  class Claim {
   public:
    explicit Claim(SharedRoom& room) : room_(room) {}
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim() { room_.drawn_bytes_ -= drawn_bytes_; }

    /// False if the room lacks so much; the Claim then stays as it was.
    [[nodiscard]] bool grow_to(Bytes size) {
      const uint64_t held = room_.own_.count + drawn_bytes_;
      if (size.count <= held) return true;
      const uint64_t more = size.count - held;
      uint64_t before = room_.drawn_bytes_;
      do {
        if (before + more > room_.size_.count) return false;
      } while (!room_.drawn_bytes_.compare_exchange_weak(before, before + more));
      drawn_bytes_ += more;
      return true;
    }

   private:
    SharedRoom& room_;
    uint64_t drawn_bytes_ = 0;
  };

 private:
  Bytes size_;
  Bytes own_;
  std::atomic<uint64_t> drawn_bytes_{0};
};

}  // namespace caravan
