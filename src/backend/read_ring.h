#pragma once

#include <array>

#include "backend/stream_file.h"
#include "os/task_queue.h"
#include "program/layout.h"

namespace caravan {

/// Reads parts of a file into the slots of a ring, on its own threads, and hands them out in the
/// order in which they were asked for. Use it from one thread. Nothing allocates.
class ReadRing {
 public:
  /// The file and the ring's `memory` must outlive it.
  ReadRing(const StreamFile& file, StreamRing ring, std::byte* memory);
  ReadRing(const ReadRing&) = delete;
  ReadRing& operator=(const ReadRing&) = delete;
  ~ReadRing();

  bool full() const { return asked_ - released_ == StreamRing::slots; }
  /// At most the ring's `read_bytes`.
  void ask(uint64_t offset, uint64_t size);
  /// Waits for the oldest read, whose bytes stay until `release`.
  const std::byte* oldest();
  void release() { ++released_; }
  /// Forgets all that was asked for.
  void clear();

 private:
  struct Read {
    uint64_t offset = 0;
    uint64_t size = 0;
    std::optional<int> result;
  };

  void serve();
  std::byte* slot(uint64_t number) const;
  const Read& await(uint64_t number);

  const StreamFile& file_;
  StreamRing ring_;
  std::byte* memory_;
  std::array<Read, StreamRing::slots> reads_;
  uint64_t asked_ = 0;
  uint64_t started_ = 0;
  uint64_t released_ = 0;
  bool stopping_ = false;
  std::mutex mutex_;
  std::condition_variable was_asked_;
  std::condition_variable was_read_;
  TaskQueue threads_;
};

}  // namespace caravan
