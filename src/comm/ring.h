#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstring>
#include <span>

namespace caravan {

/// A stream of bytes from one writer to one reader, in memory that they share. Neither ever blocks.
class Ring {
  // Apart, so that neither side's writes take the other's cache line.
  struct Counters {
    alignas(128) std::atomic<size_t> written;
    alignas(128) std::atomic<size_t> read;
  };

 public:
  static constexpr size_t header_bytes = sizeof(Counters);

  /// `memory` is zeroed, aligned, and holds the header and `capacity` bytes, a power of two.
  Ring(std::byte* memory, size_t capacity)
      : counters_(reinterpret_cast<Counters*>(memory)),
        data_(memory + header_bytes),
        capacity_(capacity) {}

  /// Both return how many bytes they moved.
  size_t write(std::span<const std::byte> bytes) {
    const size_t at = counters_->written.load(std::memory_order_relaxed);
    const size_t count = movable(at, bytes.size(), capacity_ - (at - counters_->read));
    if (count == 0) return 0;
    std::memcpy(data_ + (at & (capacity_ - 1)), bytes.data(), count);
    counters_->written = at + count;
    return count;
  }

  size_t read(std::span<std::byte> bytes) {
    const size_t at = counters_->read.load(std::memory_order_relaxed);
    const size_t count = movable(at, bytes.size(), counters_->written - at);
    if (count == 0) return 0;
    std::memcpy(bytes.data(), data_ + (at & (capacity_ - 1)), count);
    counters_->read = at + count;
    return count;
  }

  /// Only while neither side uses it.
  void clear() { counters_->read = counters_->written.load(); }

 private:
  /// A quarter at a time, so that the two sides copy at once.
  size_t movable(size_t at, size_t wanted, size_t available) const {
    return std::min({wanted, available, capacity_ - (at & (capacity_ - 1)), capacity_ / 4});
  }

  Counters* counters_;
  std::byte* data_;
  size_t capacity_;
};

}  // namespace caravan
