#pragma once

#include <array>
#include <span>

#include "backend/cpu/offload.h"
#include "backend/profiler.h"
#include "os/stopwatch.h"

namespace caravan::cpu {

/// Runs a stage's operations for a Step, so that the wire and the processor work at once. In a
/// tensor group a long Step goes as two halves, each computing while the other's exchange travels.
/// Its arguments must outlive it. The functions are `Backend`'s.
class Runner {
 public:
  Runner(const Assignment& assignment, const Layout& layout, std::byte* memory,
         const KernelSet& kernels, ThreadPool& pool, WeightStream* stream = nullptr,
         Offload* offload = nullptr);

  std::span<float> input(const Step& step) const;
  void run(const Step& step, Exchange& exchange);
  std::span<const float> output(const Step& step) const;
  std::span<const float> logits(uint32_t output) const;
  void read_hidden(uint32_t output, std::span<float> values) const;

  std::vector<ProfileEntry> profile() const { return profiler_.entries(); }

 private:
  /// A whole Step, or a half of one, on its way through the operations.
  struct Batch {
    Machine machine;
    std::optional<Exchange::Ticket> awaited;
    bool started = false;
    bool finished = false;
  };

  bool halves(const Step& step) const;
  BufferView handover(const Step& step, uint32_t operation) const;
  Batch start(const Step& step, Exchange& exchange, std::optional<uint32_t> half) const;
  void run_halves(const Step& step, Exchange& exchange);
  bool resume(Batch& batch);
  bool stripes(const Machine& machine) const;
  void run_striped(Batch& batch);
  void compute(Machine& machine);
  void post(Batch& batch);
  void count(const Machine& machine);
  /// A buffer of the batch that holds this output of the last Step, and its row there.
  std::pair<BufferView, uint32_t> result(BufferId id, uint32_t output) const;

  const Assignment& assignment_;
  const Program& program_;
  const Layout& layout_;
  std::byte* memory_;
  const KernelSet& kernels_;
  ThreadPool& pool_;
  WeightStream* stream_;
  Offload* offload_;
  Range operations_;
  uint32_t least_half_;
  Profiler profiler_;
  std::array<Step, 2> halves_;

  // Of the latest Step.
  bool halved_ = false;
  bool decoding_ = false;
  uint32_t outputs_ = 0;
  Stopwatch watch_;
  double seconds_unattended_ = 0;
};

}  // namespace caravan::cpu
