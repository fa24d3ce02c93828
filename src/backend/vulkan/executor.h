#pragma once

#include "backend/cpu/offload.h"
#include "backend/vulkan/encoder.h"

namespace caravan::vulkan {

/// Turns the Runner's walk through a Step into submissions: one, and one more for each exchange.
/// Its arguments must outlive it.
class Executor final : public cpu::Offload {
 public:
  Executor(const Memory& memory, const Pipelines& pipelines);

  /// These enclose the Runner's `run`.
  void start(const Step& step, Exchange& exchange);
  void finish() { recorder_.finish(); }

  void enter(const cpu::Machine& machine) override;
  void compute(cpu::Machine& machine) override;
  void fetch_share(const cpu::Machine& machine) override;
  void take_gathered(const cpu::Machine& machine) override;
  void leave(const cpu::Machine& machine) override;

  const DeviceCounts& counts(bool decoding) const { return counts_.at(decoding ? 1 : 0); }
  /// The device's time is not told apart by operation.
  std::vector<ProfileEntry> profile() const;

 private:
  uint64_t tables_offset(const cpu::Machine& machine) const;
  Encoder encoder(const cpu::Machine& machine);
  void write_tables(const cpu::Machine& machine) const;
  void count(cpu::Work work);
  void run();

  const DeviceLayout& layout_;
  std::vector<Range> lifetimes_;
  Recorder recorder_;
  std::array<DeviceCounts, 2> counts_;
  std::array<ProfileEntry, 2> profile_;

  StepShape shape_{};
  size_t first_unrecorded_ = 0;  ///< Of the operations of the batch whose turn it is.
};

}  // namespace caravan::vulkan
