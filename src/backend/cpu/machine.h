#pragma once

#include <span>

#include "os/thread_pool.h"
#include "program/exchange.h"
#include "program/layout.h"

namespace caravan {
class WeightStream;
}  // namespace caravan

namespace caravan::cpu {

/// A buffer as it lies during one Step.
struct BufferView {
  std::byte* data;
  Storage storage;
  Range held;
  uint32_t rows;

  static BufferView of(const Assignment& assignment, const BatchLayout& layout, std::byte* memory,
                       BufferId id, uint32_t tokens) {
    const Buffer& buffer = (*assignment.program)[id];
    return {memory + layout.buffers[static_cast<size_t>(id)], buffer.storage,
            assignment.held(buffer), tokens * buffer.rows_per_token};
  }

  template <class Item = float>
  Item* at(uint32_t block, uint32_t row = 0) const {
    const size_t within = block - held.begin;
    const size_t item =
        storage == Storage::rows ? size_t{row} * held.size() + within : within * rows + row;
    return reinterpret_cast<Item*>(data + item * item_bytes(storage));
  }

  /// One float, by its place on the axis. Only with `Storage::rows` do the next ones always follow.
  float* value(uint32_t index, uint32_t row) const {
    return at(index / block_size, row) + index % block_size;
  }

  /// Floats from one row of a block to the next.
  size_t row_stride() const {
    return size_t{storage == Storage::rows ? held.size() : 1} * block_size;
  }
};

/// What an operation cost, for the profile.
struct Work {
  uint64_t bytes = 0;
  uint64_t products = 0;
};

/// What operations run on: the node's memory, kernels and threads, during one Step.
struct Machine {
  const Assignment& assignment;
  const Program& program;
  const Layout& layout;
  std::byte* memory;
  const KernelSet& kernels;
  ThreadPool& pool;
  Exchange& exchange;
  const Step& step;

  uint32_t tokens;       ///< The Step's, and after `KeepOutputs` its outputs.
  size_t operation = 0;  ///< The index of the one that is running.
  Work work;
  Stripe stripe = Stripe::whole;  ///< The rows that a `Project` computes.
  /// Where the buffers lie, which differs for each half of a Step.
  const BatchLayout* batch = &layout;
  std::byte* batch_memory = memory;
  WeightStream* stream = nullptr;  ///< Set if the Layout streams any weights.

  BufferView view(BufferId id) const {
    return BufferView::of(assignment, *batch, batch_memory, id, tokens);
  }

  /// The tile of a matrix, or the 32 floats of a vector, at `block` of its axis.
  template <class Item = float>
  const Item* weight(WeightId id, uint32_t block = 0, uint32_t matrix = 0) const {
    return reinterpret_cast<const Item*>(memory +
                                         weight_offset(assignment, layout, id, matrix, block));
  }

  /// One of a thread's two work areas.
  float* scratch(uint32_t thread, uint32_t area) const {
    return reinterpret_cast<float*>(memory + layout.thread_scratch +
                                    (2 * thread + area) * (layout.bytes_per_thread / 2));
  }

  /// Calls `body(index, thread)` over `indices`, each of which touches about `blocks_each` blocks.
  /// Work that would take less time than waking the threads stays on this one.
  void for_each(Range indices, size_t blocks_each, ThreadPool::Task body) const {
    constexpr size_t least_shared_blocks = 512;
    if (indices.size() * blocks_each < least_shared_blocks) {
      for (uint32_t i = indices.begin; i < indices.end; ++i) body(i, 0);
    } else {
      pool.run(indices.size(),
               [&](uint32_t i, uint32_t thread) { body(indices.begin + i, thread); });
    }
  }
};

/// A routing buffer's parts.
struct RoutingView {
  RoutingView(const Machine& machine, BufferId id) : experts(machine.program.axis_of(id).length) {
    const BufferView view = machine.view(id);
    slots = view.rows;
    starts = reinterpret_cast<uint32_t*>(view.data);
    tokens = starts + experts + 1;
    weights = reinterpret_cast<float*>(tokens + slots);
  }

  Range slots_of(uint32_t expert) const { return {starts[expert], starts[expert + 1]}; }

  uint32_t experts;
  uint32_t slots;
  uint32_t* starts;
  uint32_t* tokens;
  float* weights;
};

void execute(const Project& operation, Machine& machine);
void execute(const Weigh& operation, Machine& machine);
void execute(const InverseRms& operation, Machine& machine);
void execute(const AddScaled& operation, Machine& machine);
void execute(const LayerNorm& operation, Machine& machine);
void execute(const Quantize& operation, Machine& machine);
void execute(const Reorder& operation, Machine& machine);
void execute(const NormalizeHeads& operation, Machine& machine);
void execute(const RotaryAngles& operation, Machine& machine);
void execute(const Rotate& operation, Machine& machine);
void execute(const Attend& operation, Machine& machine);
void execute(const Route& operation, Machine& machine);
void execute(const Dispatch& operation, Machine& machine);
void execute(const KeepOutputs& operation, Machine& machine);

}  // namespace caravan::cpu
