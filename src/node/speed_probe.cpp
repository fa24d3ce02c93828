#include "node/speed_probe.h"

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

#include <algorithm>
#include <array>
#include <chrono>
#include <ctime>
#include <thread>

#include "os/mapping.h"
#include "os/resources.h"
#include "os/stopwatch.h"

namespace caravan {
namespace {

constexpr uint32_t probe_columns = 1024;
constexpr uint32_t probe_tokens = 32;

// When each part ends. Together they span several of the scheduler's time slices, so that a shared
// core shows.
constexpr double reading_ends_s = 0.030;
constexpr double int8_ends_s = 0.035;
constexpr double floats_end_s = 0.038;

// Less than this is a passing interruption, and no reason to plan differently.
constexpr double least_full_time_share = 0.8;

// A buffer that outgrew the caches by its size alone would not fit a small node's budget.
void evict_from_caches(std::span<std::byte> memory) {
#if defined(__x86_64__)
  auto* const lines = reinterpret_cast<__m128i*>(memory.data());
  const __m128i zeros = _mm_setzero_si128();
  for (size_t i = 0; i < memory.size() / sizeof zeros; ++i) _mm_stream_si128(lines + i, zeros);
  _mm_mfence();
#elif defined(__aarch64__)
  for (size_t i = 0; i < memory.size(); i += cache_line_bytes) {
    asm volatile("dc civac, %0" : : "r"(&memory[i]) : "memory");
  }
  asm volatile("dsb ish" : : : "memory");
#else
  touch_pages(memory);
#endif
}

// All threads and nodes of a machine have one clock, and so start reading at the same moment, as
// they do in a run. Otherwise each would have the bus while the others evict.
void await_next_tick() {
  using Clock = std::chrono::steady_clock;
  const auto tick = std::chrono::ceil<std::chrono::milliseconds>(Clock::now());
  while (Clock::now() < tick) {
  }
}

double thread_seconds() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

// One thread's part. Weights and inputs are zeros, which take as long as any other numbers.
class ThreadProbe {
 public:
  ThreadProbe(const KernelSet& kernels, const Stopwatch& clock, const std::byte* input,
              std::span<std::byte> weights)
      : kernels_(kernels), clock_(clock), input_(input), weights_(weights) {}

  NodeSpeed run() {
    const double used_before = thread_seconds();
    NodeSpeed speed{median_until(reading_ends_s, [&] { return reading_rate(); }),
                    median_until(int8_ends_s, [&] { return product_rate(WeightType::q4_0); }),
                    median_until(floats_end_s, [&] { return product_rate(WeightType::f16); })};
    speed.time_share = (thread_seconds() - used_before) / clock_.seconds();
    return speed;
  }

 private:
  // Each try is far shorter than a time slice, so the median is that of an undisturbed core.
  template <class Try>
  double median_until(double seconds, const Try& once) {
    std::array<double, 64> rates{};
    size_t count = 0;
    while (count < 3 || clock_.seconds() < seconds) rates[count++ % rates.size()] = once();
    count = std::min(count, rates.size());
    std::sort(rates.begin(), rates.begin() + count);
    return rates[count / 2];
  }

  void multiply(WeightType type, const std::byte* tile, uint32_t tokens) {
    kernels_.multiply[static_cast<size_t>(type)]({tile, probe_columns / block_size, input_,
                                                  info(type).quantized(), tokens, tokens,
                                                  sums_.data()});
  }

  double reading_rate() {
    const uint64_t tile = tile_bytes(WeightType::q4_0, probe_columns);
    evict_from_caches(weights_);
    await_next_tick();
    const Stopwatch watch;
    uint64_t done = 0;
    for (; done + tile <= weights_.size(); done += tile) {
      multiply(WeightType::q4_0, &weights_[done], 1);
    }
    return static_cast<double>(done) / std::max(watch.seconds(), 1e-7);
  }

  double product_rate(WeightType type) {
    const Stopwatch watch;
    multiply(type, weights_.data(), probe_tokens);
    return double{probe_columns} * block_size * probe_tokens / std::max(watch.seconds(), 1e-7);
  }

  const KernelSet& kernels_;
  const Stopwatch& clock_;
  const std::byte* input_;
  std::span<std::byte> weights_;
  alignas(cache_line_bytes) std::array<float, size_t{probe_tokens} * block_size> sums_{};
};

NodeSpeed all_together(std::span<const NodeSpeed> threads) {
  NodeSpeed total;
  double cores_had = 0;
  for (const NodeSpeed& thread : threads) {
    total.read_bytes_per_s += thread.read_bytes_per_s * thread.time_share;
    total.int8_products_per_s += thread.int8_products_per_s * thread.time_share;
    total.float_products_per_s += thread.float_products_per_s * thread.time_share;
    cores_had += thread.time_share;
  }
  // A quota bites only over a longer time than the probe's.
  const double cores_due = std::min<double>(threads.size(), usable_cores());
  const double full =
      cores_had < least_full_time_share * cores_due ? cores_had : std::max(cores_had, cores_due);
  const double cores = std::min(full, processor_quota().value_or(full));
  const double factor = cores / std::max(cores_had, 1e-9);
  return {total.read_bytes_per_s * factor, total.int8_products_per_s * factor,
          total.float_products_per_s * factor, std::min(cores / cores_due, 1.0)};
}

NodeSpeed measure_once(const KernelSet& kernels, uint32_t threads) {
  const uint64_t input_bytes = sizeof(float) * probe_columns * probe_tokens;
  const uint64_t part = kibibytes(4096 / threads / 4 * 4 + 96).count;
  const Mapping memory({input_bytes + part * threads}, Mapping::Sharing::alone);
  touch_pages({memory.data(), input_bytes + part * threads});

  std::vector<NodeSpeed> speeds(threads);
  const Stopwatch clock;
  const auto probe = [&](uint32_t thread) {
    const std::span weights(memory.data() + input_bytes + thread * part, part);
    speeds[thread] = ThreadProbe(kernels, clock, memory.data(), weights).run();
  };
  {
    // Not a ThreadPool, where a thread that is done takes over from one that has no core.
    std::vector<std::jthread> others;
    for (uint32_t thread = 1; thread < threads; ++thread) others.emplace_back(probe, thread);
    probe(0);
  }
  return all_together(speeds);
}

}  // namespace

NodeSpeed measure_speed(const KernelSet& kernels, uint32_t threads) {
  const NodeSpeed first = measure_once(kernels, threads);
  if (first.time_share == 1) return first;
  // What took its cores may have been a moment's work.
  const NodeSpeed second = measure_once(kernels, threads);
  return second.time_share > first.time_share ? second : first;
}

}  // namespace caravan
