#include "backend/cpu/machine.h"
#include "kernels/rows.h"

namespace caravan::cpu {

void execute(const RotaryAngles& operation, Machine& machine) {
  const BufferView angles = machine.view(operation.output);
  uint32_t first_row = 0;
  for (const TokenRun& run : machine.step.runs) {
    machine.for_each({0, run.count}, operation.frequencies.size(),
                     [&](uint32_t i, uint32_t /*thread*/) {
                       rotary_angles(run.first_position + i, operation.frequencies,
                                     operation.factor, angles.at(0, first_row + i));
                     });
    first_row += run.count;
  }
}

void execute(const Rotate& operation, Machine& machine) {
  const BufferView view = machine.view(operation.heads);
  const BufferView angles = machine.view(operation.angles);
  const uint32_t size = machine.program.axis_of(operation.heads).head_size;
  const uint32_t pairs = machine.program.axis_of(operation.angles).length / 2;
  const Range heads = machine.assignment.heads(machine.program[operation.heads].axis);
  machine.for_each({0, view.rows}, view.held.size(), [&](uint32_t row, uint32_t /*thread*/) {
    for (uint32_t head = heads.begin; head < heads.end; ++head) {
      rotate_head(view.value(head * size, row), pairs, angles.at(0, row));
    }
  });
}

}  // namespace caravan::cpu
