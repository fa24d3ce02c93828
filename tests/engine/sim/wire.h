#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/mix.h"

namespace caravan::sim {

/// Every choice of a simulation, from its seed.
class Dice {
 public:
  explicit Dice(uint64_t seed) : state_(mix64(seed)) {}
  uint32_t below(uint32_t limit) { return mix64(++state_) % limit; }
  bool one_in(uint32_t cases) { return below(cases) == 0; }

 private:
  uint64_t state_;
};

/// Bytes on their way from one node to another. They arrive late and in any portions.
class Wire {
 public:
  explicit Wire(size_t capacity) : capacity_(capacity) {}

  size_t write(std::span<const std::byte> bytes) {
    if (read_ == bytes_.size()) *this = Wire(capacity_);
    const size_t count = std::min(bytes.size(), capacity_ - (bytes_.size() - read_));
    bytes_.insert(bytes_.end(), bytes.data(), bytes.data() + count);
    return count;
  }

  size_t read(std::span<std::byte> bytes) {
    const size_t count = std::min(bytes.size(), arrived_ - read_);
    std::copy_n(bytes_.data() + read_, count, bytes.data());
    read_ += count;
    return count;
  }

  /// Lets some or all of the travelling bytes arrive; false if there are none.
  bool deliver(Dice& dice) {
    const size_t travelling = bytes_.size() - arrived_;
    if (travelling == 0) return false;
    arrived_ += dice.one_in(4) ? 1 + dice.below(travelling) : travelling;
    return true;
  }

 private:
  size_t capacity_;
  std::vector<std::byte> bytes_;
  size_t arrived_ = 0;
  size_t read_ = 0;
};

}  // namespace caravan::sim
