#include "backend/cpu/limits.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "os/stopwatch.h"

namespace caravan::cpu {
namespace {

// `task` returns how much it did.
double median_rate(ThreadPool& pool, FunctionRef<uint64_t(uint32_t task, uint32_t tasks)> task) {
  const uint32_t tasks = 64 * pool.size();
  std::array<double, 7> rates{};
  for (double& rate : rates) {
    std::atomic<uint64_t> done = 0;
    const Stopwatch watch;
    pool.run(tasks, [&](uint32_t index, uint32_t /*thread*/) { done += task(index, tasks); });
    rate = static_cast<double>(done) / watch.seconds();
  }
  std::ranges::sort(rates);
  return rates[rates.size() / 2];
}

}  // namespace

DeviceLimits measure_limits(const KernelSet& kernels, ThreadPool& pool,
                            std::span<const std::byte> memory) {
  const KernelSet::Probes& probes = kernels.probes;
  if (probes.read == nullptr) return {};
  memory = memory.first(std::min<uint64_t>(memory.size(), mebibytes(1024).count));
  const auto read = [&](uint32_t task, uint32_t tasks) {
    const size_t part = memory.size() / tasks / cache_line_bytes * cache_line_bytes;
    probes.read(memory.data() + task * part, part);
    return part;
  };
  return {
      median_rate(pool, read),
      median_rate(pool, [&](uint32_t, uint32_t) { return probes.integer_products({}, 10000); }),
      median_rate(pool, [&](uint32_t, uint32_t) { return probes.float_products(0.3F, 40000); })};
}

}  // namespace caravan::cpu
