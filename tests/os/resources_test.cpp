#include "os/resources.h"

#include <gtest/gtest.h>

#include "os/mapping.h"
#include "support/expect_error.h"
#include "support/scratch_folder.h"

namespace caravan {
namespace {

// A machine with 16 GiB free, as /proc and /sys would show it.
class Resources : public testing::Test {
 protected:
  Resources() { root.write("proc/meminfo", "MemFree: 5 kB\nMemAvailable:   16777216 kB\n"); }

  void join(std::string_view groups) const { root.write("proc/self/cgroup", groups); }
  void set(const std::string& file, std::string_view content) const {
    root.write("sys/fs/cgroup/" + file, content);
  }
  uint64_t memory() const { return usable_memory(root.path()).count; }
  uint32_t cores() const { return usable_cores(root.path()); }

  ScratchFolder root;
};

TEST_F(Resources, WithoutLimitsTheMachineCounts) {
  const uint32_t all_cores = cores();
  join("0::/job\n3:memory:/\n2:cpu,cpuacct:/\n");
  set("job/memory.max", "max\n");
  set("job/cpu.max", "max 100000\n");
  set("memory/memory.limit_in_bytes", "9223372036854771712\n");
  set("cpu/cpu.cfs_quota_us", "-1\n");
  set("cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(memory(), mebibytes(16384).count);
  EXPECT_EQ(cores(), all_cores);
}

TEST_F(Resources, F7ReclaimableCacheIsRoomInVersion2) {
  join("0::/slice/job\n");
  set("slice/job/memory.max", "512000000\n");
  set("slice/job/memory.current", "500000000\n");
  set("slice/job/memory.stat", "anon 50000000\ninactive_file 400000000\nactive_file 50000000\n");
  EXPECT_EQ(memory(), 462000000U);
  set("slice/memory.max", "300000000\n");
  EXPECT_EQ(memory(), 300000000U);
  set("slice/memory.current", "300000001\n");
  EXPECT_EQ(memory(), 0U);
}

TEST_F(Resources, F7AContainerHasItsVersion1LimitAtTheTop) {
  join("4:memory:/docker/not-visible-inside\n");
  set("memory/memory.limit_in_bytes", "512000000\n");
  set("memory/memory.usage_in_bytes", "500000000\n");
  set("memory/memory.stat", "inactive_file 1\ntotal_inactive_file 450000000\n");
  EXPECT_EQ(memory(), 462000000U);
}

TEST_F(Resources, F51AQuotaOfOneCoreGivesOne) {
  set("cpu.max", "100000 100000\n");
  set("cpu/job/cpu.cfs_quota_us", "20000\n");
  set("cpu/job/cpu.cfs_period_us", "100000\n");
  for (const char* groups : {"0::/\n", "5:cpuset:/\n2:cpu,cpuacct:/job\n"}) {
    join(groups);
    EXPECT_EQ(cores(), 1U) << groups;
  }
}

TEST(Mapping, AnImpossibleSizeIsRefusedInWords) {
  const auto map = [] { const Mapping all({UINT64_MAX}, Mapping::Sharing::alone); };
  EXPECT_TRUE(fails_with(map, {"cannot have", "EiB"}));
}

}  // namespace
}  // namespace caravan
