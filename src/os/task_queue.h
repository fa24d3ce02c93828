#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace caravan {

/// Runs tasks behind the caller's back, starting them in order. For work that waits on a disk:
/// unlike a ThreadPool it allocates, and its threads never spin.
class TaskQueue {
 public:
  explicit TaskQueue(uint32_t threads);
  TaskQueue(const TaskQueue&) = delete;
  TaskQueue& operator=(const TaskQueue&) = delete;
  /// Waits for the tasks that have started, and drops the rest.
  ~TaskQueue() { stop(); }

  std::future<void> add(std::function<void()> task);

 private:
  void serve();
  void stop();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::packaged_task<void()>> tasks_;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace caravan
