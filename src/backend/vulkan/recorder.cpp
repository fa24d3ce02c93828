#include "backend/vulkan/recorder.h"

#include <algorithm>

#include "os/interrupt.h"

namespace caravan::vulkan {
namespace {

// A server's batches grow and shrink by a sequence at a time, and guesses come in a few lengths.
constexpr uint32_t short_recordings = 6;
// Up to here a Step takes about as long as reading the weights, and it never runs as halves.
constexpr uint32_t short_step_tokens = 16;
constexpr size_t tracked_extents = 64;

bool any_overlap(std::initializer_list<Extent> coming, const std::vector<Extent>& earlier) {
  return std::ranges::any_of(coming, [&](Extent extent) {
    return std::ranges::any_of(earlier, [&](Extent other) { return extent.overlaps(other); });
  });
}

}  // namespace

Recorder::Recorder(const Device& device, const Memory& memory, const Pipelines& pipelines,
                   uint32_t runs, uint32_t cuts)
    : device_(device), memory_(memory), pipelines_(pipelines) {
  for (uint32_t i = 0; i <= short_recordings; ++i) {
    const uint32_t segments = i == 0 ? 2 * (runs + cuts) : runs;
    recordings_.push_back({CommandBuffers(device, segments), std::vector<Segment>(segments)});
  }
  read_.reserve(tracked_extents);
  written_.reserve(tracked_extents);
}

void Recorder::start(const StepShape& shape, DeviceCounts& counts) {
  auto chosen = std::ranges::find(recordings_, shape, &Recording::shape);
  if (chosen == recordings_.end()) {
    chosen = recordings_.begin();
    if (shape.tokens <= short_step_tokens) {
      chosen = std::ranges::min_element(chosen + 1, recordings_.end(), {}, &Recording::last_use);
    }
    chosen->shape.reset();
  }
  current_ = &*chosen;
  current_->last_use = ++steps_;
  shape_ = shape;
  counts_ = &counts;
  recorded_ = submitted_ = 0;
  open_ = false;
  ++counts.steps;
}

VkCommandBuffer Recorder::open() {
  if (!std::exchange(open_, true)) {
    current_->commands.begin(recorded_);
    segment() = {};
    spent_ = 0;
    read_.clear();
    written_.clear();
  }
  return current_->commands[recorded_];
}

void Recorder::close() {
  open();
  current_->commands.end(recorded_++);
  open_ = false;
  ++counts_->recordings;
}

void Recorder::run(FunctionRef<void()> meanwhile) {
  if (!replaying()) close();
  for (bool more = true; more; ++submitted_) {
    throw_if_interrupted();
    current_->commands.run(submitted_, meanwhile);
    const Segment& done = current_->segments[submitted_];
    ++counts_->submissions;
    counts_->dispatches += done.dispatches;
    counts_->barriers += done.barriers;
    more = done.cut;
  }
}

void Recorder::access(std::initializer_list<Extent> reads, std::initializer_list<Extent> writes) {
  open();
  const bool full = read_.size() + written_.size() + reads.size() + writes.size() > tracked_extents;
  if (full || any_overlap(reads, written_) || any_overlap(writes, written_) ||
      any_overlap(writes, read_)) {
    current_->commands.barrier(recorded_);
    ++segment().barriers;
    read_.clear();
    written_.clear();
  }
  read_.insert(read_.end(), reads);
  written_.insert(written_.end(), writes);
}

void Recorder::spend(uint64_t products) {
  open();
  if (current_ == recordings_.data() && spent_ > 0 &&
      spent_ + products > device_.options().submission_products) {
    segment().cut = true;
    close();
    open();
  }
  spent_ += products;
}

void Recorder::upload(Extent extent) {
  access({}, {extent});
  copy(memory_.mirror(), memory_.work(), extent);
}

void Recorder::download(Extent extent) {
  access({extent}, {});
  copy(memory_.work(), memory_.mirror(), extent);
}

void Recorder::copy(const DeviceBuffer& from, const DeviceBuffer& to, Extent extent) {
  const VkBufferCopy region{extent.begin, extent.begin, extent.end - extent.begin};
  if (region.size > 0) device_.vk().CmdCopyBuffer(open(), from.get(), to.get(), 1, &region);
}

}  // namespace caravan::vulkan
