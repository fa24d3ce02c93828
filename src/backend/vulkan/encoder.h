#pragma once

#include "backend/cpu/machine.h"
#include "backend/vulkan/recorder.h"
#include "backend/vulkan/shaders/parameters.h"

namespace caravan::vulkan {

/// A buffer as shaders and barriers know it. The default is no buffer.
struct Placed {
  View view{};
  Extent extent;

  /// For a buffer with one value in each row.
  uint32_t start() const { return view.block_stride == 0 ? absent : view.start; }
};

/// The parts of a routing buffer, as `RouteParameters` names them.
struct RoutingPlaces {
  uint32_t starts = absent;
  uint32_t slot_tokens = absent;
  uint32_t slot_weights = absent;
  uint32_t token_slots = absent;
  uint32_t expert_tasks = absent;
  Extent extent;
};

/// What operations are recorded with, during one batch. The machine's memory is the mirror of the
/// work buffer, so its offsets hold on the device.
struct Encoder {
  const cpu::Machine& machine;
  const Program& program;
  const DeviceLayout& layout;
  const std::vector<Range>& lifetimes;
  const StepShape& shape;
  Recorder& recorder;
  Extent tables;  ///< The batch's.
  /// The last operation that has been recorded. One that takes on those after it moves this.
  size_t through;

  Placed place(BufferId id) const;
  Placed place(std::optional<BufferId> id) const { return id ? place(*id) : Placed{}; }
  /// Some blocks of a buffer that keeps each block's rows together.
  Extent extent(BufferId id, Range blocks) const;
  /// As `id` would lie with so many rows, from `offset` of the work buffer on.
  Placed place_at(BufferId id, uint32_t rows, uint64_t offset) const;
  RoutingPlaces routing(std::optional<BufferId> id) const;
  /// Where block 0 would lie.
  uint32_t vector(std::optional<WeightId> id) const;

  /// The operation after `through`, if it is of this kind and no exchange comes between.
  template <class Kind>
  const Kind* next() const {
    const size_t index = next_index();
    return index < machine.assignment.operations().end
               ? std::get_if<Kind>(&program.operations[index])
               : nullptr;
  }
  size_t next_index() const;
  /// Whether an operation after `through` reads it.
  bool needed_later(BufferId id) const {
    return lifetimes[static_cast<size_t>(id)].end > through + 1;
  }
};

constexpr uint32_t words(uint64_t bytes) { return bytes / sizeof(uint32_t); }

void encode(const Project& operation, Encoder& encoder);
void encode(const Weigh& operation, Encoder& encoder);
void encode(const InverseRms& operation, Encoder& encoder);
void encode(const AddScaled& operation, Encoder& encoder);
void encode(const LayerNorm& operation, Encoder& encoder);
void encode(const Quantize& operation, Encoder& encoder);
void encode(const Reorder& operation, Encoder& encoder);
void encode(const NormalizeHeads& operation, Encoder& encoder);
void encode(const Rotate& operation, Encoder& encoder);
void encode(const Attend& operation, Encoder& encoder);
void encode(const Route& operation, Encoder& encoder);
void encode(const Dispatch& operation, Encoder& encoder);
void encode(const KeepOutputs& operation, Encoder& encoder);

/// What the dispatches of the machine's operation read and multiply, whether or not they are
/// recorded anew.
cpu::Work work_of(const Project& operation, const cpu::Machine& machine);
cpu::Work work_of(const Attend& operation, const cpu::Machine& machine, bool decoding);

}  // namespace caravan::vulkan
