#include "backend/vulkan/recorder.h"

#include <algorithm>

#include "os/interrupt.h"
#include "os/stopwatch.h"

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

Recorder::Recorder(const Memory& memory, const Pipelines& pipelines, uint32_t runs)
    : device_(memory.device()), memory_(memory), pipelines_(pipelines) {
  for (uint32_t i = 0; i <= short_recordings; ++i) {
    const uint32_t segments = i == 0 ? 2 * runs : runs;
    recordings_.push_back({CommandBuffers(device_, segments), std::vector<Segment>(segments)});
  }
  read_.reserve(tracked_extents);
  written_.reserve(tracked_extents);
}

void Recorder::start(const StepShape& shape, Exchange& exchange, DeviceCounts& counts) {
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
  exchange_ = &exchange;
  counts_ = &counts;
  segment_ = 0;
  open_ = was_cut_ = false;
  forget_accesses();
  ++counts.steps;
}

double Recorder::run() {
  submit();
  ++segment_;
  forget_accesses();
  return std::exchange(waited_seconds_, 0);
}

void Recorder::finish() {
  if (!was_cut_) current_->shape = shape_;
}

VkCommandBuffer Recorder::open() {
  if (!std::exchange(open_, true)) {
    current_->commands.begin(segment_);
    segment() = {};
    spent_products_ = 0;
  }
  return current_->commands[segment_];
}

void Recorder::submit() {
  if (!replaying()) {
    open();
    current_->commands.end(segment_);
    open_ = false;
    ++counts_->recordings;
  }
  throw_if_interrupted();
  const Stopwatch watch;
  current_->commands.run(segment_, [&] { exchange_->advance(); });
  waited_seconds_ += watch.seconds();
  ++counts_->submissions;
  counts_->dispatches += segment().dispatches;
  counts_->barriers += segment().barriers;
}

void Recorder::forget_accesses() {
  read_.clear();
  written_.clear();
}

void Recorder::access(std::initializer_list<Extent> reads, std::initializer_list<Extent> writes) {
  open();
  const bool full = read_.size() + written_.size() + reads.size() + writes.size() > tracked_extents;
  if (full || any_overlap(reads, written_) || any_overlap(writes, written_) ||
      any_overlap(writes, read_)) {
    current_->commands.barrier(segment_);
    ++segment().barriers;
    forget_accesses();
  }
  read_.insert(read_.end(), reads);
  written_.insert(written_.end(), writes);
}

uint64_t Recorder::parts_for(uint64_t products) const {
  return is_long() ? 1 + products / device_.options().dispatch_products : 1;
}

// A cut keeps the accesses, since the latest are those of the dispatch that follows it.
void Recorder::spend(uint64_t products) {
  open();
  if (is_long() && spent_products_ > 0 &&
      spent_products_ + products > device_.options().submission_products) {
    was_cut_ = true;
    submit();
    open();
  }
  spent_products_ += products;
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
