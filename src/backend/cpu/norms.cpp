#include <algorithm>
#include <array>

#include "backend/cpu/machine.h"
#include "kernels/rows.h"

namespace caravan::cpu {

void execute(const Weigh& operation, Machine& machine) {
  const BufferView input = machine.view(operation.input);
  const BufferView output = machine.view(operation.output);
  const BufferView squares = machine.view(operation.squares);
  const Range blocks =
      machine.assignment.blocks(machine.program[operation.input].axis, operation.reach);
  const float* weights = machine.weight(operation.weights, blocks.begin);
  machine.for_each(blocks, input.rows, [&](uint32_t block, uint32_t /*thread*/) {
    const float* own_weights = weights + size_t{block - blocks.begin} * block_size;
    for (uint32_t row = 0; row < input.rows; ++row) {
      *squares.at(block, row) =
          weigh_block(input.at(block, row), own_weights, output.at(block, row));
    }
  });
}

void execute(const InverseRms& operation, Machine& machine) {
  const BufferView squares = machine.view(operation.squares);
  const uint32_t length = machine.program.axis_of(operation.squares).length;
  float* factors = machine.view(operation.output).at(0);
  for (uint32_t row = 0; row < squares.rows; ++row) {
    std::array<float, partial_sum_count> partial{};
    for (uint32_t block = 0; block < squares.held.end; ++block) {
      partial[block % partial_sum_count] += *squares.at(block, row);
    }
    factors[row] = inverse_rms(add_partial_sums(partial.data()), length, operation.epsilon);
  }
}

void execute(const AddScaled& operation, Machine& machine) {
  const BufferView input = machine.view(operation.input);
  const BufferView output = machine.view(operation.output);
  const float* factors = machine.view(operation.factors).at(0);
  machine.for_each(input.held, input.rows, [&](uint32_t block, uint32_t /*thread*/) {
    machine.kernels.finish({.sums = input.at(block),
                            .tokens = input.rows,
                            .token_factors = factors,
                            .accumulate = true,
                            .out = output.at(block),
                            .out_stride = block_size});
  });
}

void execute(const LayerNorm& operation, Machine& machine) {
  const BufferView input = machine.view(operation.input);
  const BufferView output = machine.view(operation.output);
  const uint32_t length = machine.program.axis_of(operation.input).length;
  machine.for_each({0, input.rows}, input.held.size(), [&](uint32_t row, uint32_t thread) {
    float* values = machine.scratch(thread, 0);
    for (size_t block = 0; block < input.held.end; ++block) {
      std::copy_n(input.at(block, row), block_size, values + block * block_size);
    }
    layer_normalize(values, length, machine.weight(operation.weights),
                    machine.weight(operation.bias), operation.epsilon);
    for (size_t block = 0; block < input.held.end; ++block) {
      std::copy_n(values + block * block_size, block_size, output.at(block, row));
    }
  });
}

void execute(const NormalizeHeads& operation, Machine& machine) {
  const BufferView view = machine.view(operation.heads);
  const uint32_t size = machine.program.axis_of(operation.heads).head_size;
  const Range heads = machine.assignment.heads(machine.program[operation.heads].axis);
  const float* weights = machine.weight(operation.weights);
  machine.for_each({0, view.rows}, view.held.size(), [&](uint32_t row, uint32_t /*thread*/) {
    for (uint32_t head = heads.begin; head < heads.end; ++head) {
      rms_normalize(view.value(head * size, row), size, weights, operation.epsilon);
    }
  });
}

}  // namespace caravan::cpu
