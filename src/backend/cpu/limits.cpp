#include "backend/cpu/limits.h"

#include <algorithm>
#include <atomic>

#include "os/stopwatch.h"

namespace caravan::cpu {
namespace {

// `task` returns how much it did.
double best_rate(ThreadPool& pool, FunctionRef<uint64_t(uint32_t task, uint32_t tasks)> task) {
  constexpr int tries = 7;
  const uint32_t tasks = 64 * pool.size();
  double best = 0;
  for (int i = 0; i < tries; ++i) {
    std::atomic<uint64_t> done = 0;
    const Stopwatch watch;
    pool.run(tasks, [&](uint32_t index, uint32_t /*thread*/) { done += task(index, tasks); });
    best = std::max(best, static_cast<double>(done) / watch.seconds());
  }
  return best;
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
  return {best_rate(pool, read),
          best_rate(pool, [&](uint32_t, uint32_t) { return probes.integer_products({}, 10000); }),
          best_rate(pool, [&](uint32_t, uint32_t) { return probes.float_products(0.3F, 40000); })};
}

}  // namespace caravan::cpu
