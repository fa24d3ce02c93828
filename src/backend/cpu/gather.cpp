#include "backend/cpu/gather.h"

#include <algorithm>
#include <atomic>
#include <cstring>

namespace caravan::cpu {
namespace {

constexpr size_t wire_activation_bytes = wire_item_bytes(Storage::quantized);
static_assert(offsetof(ActivationBlock, scale) + sizeof(float) == wire_activation_bytes);

// What the smallest caches keep, on a Raspberry Pi 4.
constexpr uint64_t prefetch_bytes = mebibytes(1).count;
// Between two looks at the links: a few microseconds.
constexpr uint64_t prefetch_stretch = kibibytes(64).count;

// Eight codes at a time, as unsigned bytes in the 16-bit lanes of a word.
int32_t sum_of_sixteen(const int8_t* codes) {
  constexpr uint64_t low_bytes = 0x00FF00FF00FF00FF;
  uint64_t lanes = 0;
  for (const int offset : {0, 8}) {
    uint64_t word = 0;
    std::memcpy(&word, codes + offset, sizeof word);
    word ^= 0x8080808080808080;
    lanes += (word & low_bytes) + (word >> 8 & low_bytes);
  }
  return static_cast<int32_t>(lanes * 0x0001000100010001 >> 48) - 16 * 128;
}

void pack_items(const BufferView& view, uint32_t block, std::byte* wire) {
  if (view.storage != Storage::quantized) {
    std::memcpy(wire, view.at(block), view.rows * item_bytes(view.storage));
    return;
  }
  const auto* items = view.at<ActivationBlock>(block);
  for (size_t row = 0; row < view.rows; ++row) {
    std::memcpy(wire + row * wire_activation_bytes, items + row, wire_activation_bytes);
  }
}

void unpack_items(const BufferView& view, uint32_t block, std::byte* wire) {
  if (view.storage != Storage::quantized) {
    std::memcpy(view.at(block), wire, view.rows * item_bytes(view.storage));
    return;
  }
  for (ActivationBlock& item : std::span(view.at<ActivationBlock>(block), view.rows)) {
    std::memcpy(&item, wire, wire_activation_bytes);
    wire += wire_activation_bytes;
    const int32_t first = sum_of_sixteen(item.codes);
    const int32_t sum = first + sum_of_sixteen(item.codes + 16);
    item.scaled_sum = item.scale * static_cast<float>(sum);
    item.negated_sum = -sum;
    item.negated_first_sum = -first;
  }
}

// On the wire each block has its rows of the first buffer, and then those of the next.
struct Wire {
  explicit Wire(const Machine& machine)
      : gather(std::get<Gather>(machine.program.operations[machine.operation])),
        axis(machine.program[gather.buffers[0]].axis),
        packed(packs(machine.program, gather)),
        data(packed ? machine.batch_memory + machine.batch->wires[machine.operation]
                    : machine.view(gather.buffers[0]).data),
        block_bytes(wire_block_bytes(machine.program, gather) * machine.tokens) {}

  template <auto move_items>
  void move(const Machine& machine, Range blocks) const {
    if (!packed) return;
    std::byte* first = data;
    for (const BufferId id : gather.buffers) {
      const BufferView view = machine.view(id);
      machine.for_each(blocks, view.rows / 4, [&](uint32_t block, uint32_t /*thread*/) {
        move_items(view, block, first + block * block_bytes);
      });
      first += view.rows * wire_item_bytes(view.storage);
    }
  }

  const Gather& gather;
  AxisId axis;
  bool packed;
  std::byte* data;
  size_t block_bytes;
};

// Empty if they are experts', which are yet to be chosen.
std::span<const std::byte> next_weights(const Machine& machine) {
  const uint32_t end = machine.assignment.operations().end;
  for (size_t i = machine.operation; i < end; ++i) {
    const auto* project = std::get_if<Project>(&machine.program.operations[i]);
    if (project == nullptr) continue;
    if (project->routing) break;
    const WeightId matrix = project->linear.matrix;
    const WeightRegion& region = machine.layout.weights[static_cast<size_t>(matrix)];
    return {machine.memory + region.offset,
            region.stride_bytes * machine.assignment.held(machine.program[matrix]).size()};
  }
  return {};
}

// Each thread takes the start of the run that it will multiply.
void prefetch_until(Exchange::Ticket ticket, const Machine& machine) {
  const std::span<const std::byte> weights = next_weights(machine);
  const uint32_t threads = machine.pool.size();
  const uint64_t each = std::min<uint64_t>(weights.size(), prefetch_bytes) / threads;
  std::atomic<bool> arrived = false;
  machine.pool.run(threads, [&](uint32_t task, uint32_t thread) {
    const std::byte* run = weights.data() + weights.size() / threads * task;
    for (uint64_t done = 0; done < each && !arrived.load(std::memory_order_relaxed);) {
      for (const uint64_t end = std::min(done + prefetch_stretch, each); done < end;
           done += cache_line_bytes) {
        __builtin_prefetch(run + done, 0, 2);
      }
      if (thread == 0 && machine.exchange.done(ticket)) arrived = true;
    }
  });
}

}  // namespace

Exchange::Ticket start_gather(Stripe stripe, const Machine& machine) {
  const Wire wire(machine);
  wire.move<pack_items>(machine,
                        stripe_of(machine.assignment.blocks(wire.axis, Reach::own), stripe));
  return machine.exchange.post(wire.axis, stripe, wire.data, wire.block_bytes);
}

void finish_gather(Exchange::Ticket last, const Machine& machine) {
  machine.exchange.wait(last, [&] { prefetch_until(last, machine); });
  const Wire wire(machine);
  const Range own = machine.assignment.blocks(wire.axis, Reach::own);
  wire.move<unpack_items>(machine, {0, own.begin});
  wire.move<unpack_items>(machine, {own.end, machine.program[wire.axis].blocks()});
}

}  // namespace caravan::cpu
