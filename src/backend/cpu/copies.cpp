// Operations that only move values, or change how they are stored.

#include <algorithm>
#include <cstring>

#include "backend/cpu/machine.h"

namespace caravan::cpu {

void execute(const Quantize& operation, Machine& machine) {
  const BufferView input = machine.view(operation.input);
  const BufferView output = machine.view(operation.output);
  const Range blocks =
      machine.assignment.blocks(machine.program[operation.input].axis, operation.reach);
  machine.for_each(blocks, input.rows, [&](uint32_t block, uint32_t /*thread*/) {
    machine.kernels.quantize(input.at(block), output.at<ActivationBlock>(block), input.rows);
  });
}

void execute(const Reorder& operation, Machine& machine) {
  const BufferView input = machine.view(operation.input);
  const BufferView output = machine.view(operation.output);
  const auto last = static_cast<float>(machine.program.axis_of(operation.input).length - 1);
  const float* order = machine.weight(operation.order);
  machine.for_each(output.held, input.rows, [&](uint32_t block, uint32_t /*thread*/) {
    for (uint32_t i = block * block_size; i < (block + 1) * block_size; ++i) {
      // The order is a weight, and no weight may lead outside a buffer.
      const auto source = static_cast<uint32_t>(order[i] > 0 ? std::min(order[i], last) : 0);
      for (uint32_t row = 0; row < input.rows; ++row)
        *output.value(i, row) = *input.value(source, row);
    }
  });
}

void execute(const Dispatch& operation, Machine& machine) {
  const BufferView input = machine.view(operation.input);
  const BufferView output = machine.view(operation.output);
  const RoutingView routing(machine, operation.routing);
  const auto copy_items = [&]<size_t bytes>() {
    machine.for_each(input.held, routing.slots / 4, [&](uint32_t block, uint32_t /*thread*/) {
      const auto* from = input.at<std::byte>(block);
      auto* to = output.at<std::byte>(block);
      for (size_t slot = 0; slot < routing.slots; ++slot) {
        std::memcpy(to + slot * bytes, from + routing.tokens[slot] * bytes, bytes);
      }
    });
  };
  switch (input.storage) {
    case Storage::quantized: return copy_items.operator()<item_bytes(Storage::quantized)>();
    case Storage::scalars: return copy_items.operator()<item_bytes(Storage::scalars)>();
    default: return copy_items.operator()<item_bytes(Storage::floats)>();
  }
}

void execute(const KeepOutputs& operation, Machine& machine) {
  const std::vector<uint32_t>& outputs = machine.step.outputs;
  if (outputs.size() == machine.tokens) return;
  for (const BufferId id : operation.buffers) {
    const BufferView before = machine.view(id);
    BufferView after = before;
    after.rows = outputs.size();
    // In this order no item moves onto one that has yet to move.
    for (uint32_t block = before.held.begin; block < before.held.end; ++block) {
      for (uint32_t row = 0; row < after.rows; ++row) {
        std::memmove(after.at<std::byte>(block, row), before.at<std::byte>(block, outputs[row]),
                     item_bytes(before.storage));
      }
    }
  }
  machine.tokens = outputs.size();
}

}  // namespace caravan::cpu
