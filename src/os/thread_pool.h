#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <thread>
#include <vector>

#include "base/function_ref.h"

namespace caravan {

/// Runs numbered tasks on a fixed set of threads, the caller's among them. Each thread takes its
/// own run of neighbouring tasks in order, so that it reads one stream of memory, and then helps
/// the others. Nobody waits for a thread that has not started, so slow or crowded cores only do
/// less.
class ThreadPool {
 public:
  using Task = FunctionRef<void(uint32_t task, uint32_t thread)>;

  explicit ThreadPool(uint32_t threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() { stop(); }

  uint32_t size() const { return runs_.size(); }

  /// Returns when all tasks are done, without allocating. If one throws, the rest may be skipped
  /// and the exception is thrown here. Call it from one thread at a time.
  void run(uint32_t count, Task task);

 private:
  struct alignas(128) Run {
    std::atomic<uint32_t> next{0};
    uint32_t end = 0;
  };

  void serve(uint32_t thread);
  void work(uint32_t thread);
  void stop();

  std::vector<Run> runs_;
  const Task* task_ = nullptr;
  std::exception_ptr failure_;
  std::atomic<bool> failed_{false};
  std::atomic<bool> stopping_{false};
  std::atomic<uint32_t> phase_{0};   ///< Odd while a job is open.
  std::atomic<uint32_t> inside_{0};  ///< Threads that may be touching the job.
  std::vector<std::thread> threads_;
};

}  // namespace caravan
