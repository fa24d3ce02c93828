#include "os/thread_pool.h"

#include <gtest/gtest.h>

#include "support/expect_error.h"

namespace caravan {
namespace {

TEST(ThreadPool, RunsEachTaskOnceAndLendsEachThreadNumberToOneAtATime) {
  for (const uint32_t threads : {1U, 2U, 7U}) {
    ThreadPool pool(threads);
    std::vector<std::atomic<bool>> busy(threads);
    for (uint32_t count = 0; count < 100; ++count) {
      std::vector<int> runs(count);
      pool.run(count, [&](uint32_t task, uint32_t thread) {
        EXPECT_FALSE(busy.at(thread).exchange(true));
        ++runs.at(task);
        busy[thread] = false;
      });
      ASSERT_EQ(runs, std::vector(count, 1));
    }
  }
}

TEST(ThreadPool, WakesSleepingThreadsToWorkTogether) {
  ThreadPool pool(3);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::atomic<uint32_t> present = 0;
  // No task ends until all have begun.
  pool.run(3, [&](uint32_t /*task*/, uint32_t thread) {
    present |= 1U << thread;
    while (present != 0b111) std::this_thread::yield();
  });
  EXPECT_EQ(present, 0b111U);
}

TEST(ThreadPool, PassesAnErrorOnAndWorksAfterIt) {
  ThreadPool pool(3);
  for (uint32_t bad = 0; bad < 30; ++bad) {
    const auto stumble = [&](uint32_t task, uint32_t /*thread*/) {
      if (task >= bad) fail("a task failed.");
    };
    EXPECT_TRUE(fails_with([&] { pool.run(30, stumble); }, {"a task failed"}));
    std::atomic<int> done = 0;
    pool.run(30, [&](uint32_t /*task*/, uint32_t /*thread*/) { ++done; });
    EXPECT_EQ(done, 30);
  }
}

}  // namespace
}  // namespace caravan
