#pragma once

#include "comm/transport.h"
#include "os/mapping.h"
#include "os/task_queue.h"

namespace caravan {

/// Buffers for pieces, used in rotation, and threads that work on them while the caller serves the
/// Transport. Declare it after all that its tasks touch.
class PieceBuffers {
 public:
  PieceBuffers(Transport& transport, Bytes size, uint32_t count, uint32_t threads);

  /// Turns `count` apart share a buffer.
  std::span<std::byte> operator[](uint64_t turn) const;
  /// The buffer's last task must have been awaited.
  void start(uint64_t turn, std::function<void()> task);
  /// Waits for the buffer's task, if it has one, and throws what that threw. Posted transfers go on
  /// meanwhile, and a lost node is noticed.
  void await(uint64_t turn);
  void await_all();

 private:
  Transport& transport_;
  size_t size_;
  Mapping memory_;
  std::vector<std::future<void>> tasks_;
  TaskQueue threads_;
};

}  // namespace caravan
