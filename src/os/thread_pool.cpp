#include "os/thread_pool.h"

#include <system_error>
#include <utility>

#include "base/error.h"
#include "os/backoff.h"

namespace caravan {

ThreadPool::ThreadPool(uint32_t threads) : runs_(threads) {
  threads_.reserve(threads);
  try {
    for (uint32_t thread = 1; thread < threads; ++thread) {
      threads_.emplace_back([this, thread] { serve(thread); });
    }
  } catch (const std::system_error& error) {
    stop();
    fail("cannot start {} threads: {}. Ask for fewer with -t.", threads, error.what());
  }
}

void ThreadPool::stop() {
  stopping_ = true;
  phase_ += 2;
  phase_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::run(uint32_t count, Task task) {
  if (count <= 1 || size() == 1) {
    for (uint32_t i = 0; i < count; ++i) task(i, 0);
    return;
  }
  for (uint64_t thread = 0; thread < size(); ++thread) {
    runs_[thread].next.store(count * thread / size(), std::memory_order_relaxed);
    runs_[thread].end = count * (thread + 1) / size();
  }
  task_ = &task;
  ++phase_;
  phase_.notify_all();
  work(0);
  ++phase_;
  for (Backoff backoff; inside_ != 0;) backoff.pause();
  task_ = nullptr;
  if (failed_) {
    failed_ = false;
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
}

void ThreadPool::serve(uint32_t thread) {
  for (uint32_t seen = 0; !stopping_;) {
    for (Backoff backoff; phase_ == seen;) {
      if (!backoff.pause()) phase_.wait(seen);
    }
    seen = phase_;
    if (seen % 2 == 0) continue;
    // Either the caller sees this thread inside and waits, or this thread sees the job closed.
    ++inside_;
    if (phase_ == seen) work(thread);
    --inside_;
  }
}

void ThreadPool::work(uint32_t thread) {
  try {
    for (uint32_t i = 0; i < size(); ++i) {
      Run& run = runs_[(thread + i) % size()];
      while (run.next.load(std::memory_order_relaxed) < run.end && !failed_) {
        const uint32_t task = run.next.fetch_add(1, std::memory_order_relaxed);
        if (task < run.end) (*task_)(task, thread);
      }
    }
  } catch (...) {
    if (!failed_.exchange(true)) failure_ = std::current_exception();
  }
}

}  // namespace caravan
