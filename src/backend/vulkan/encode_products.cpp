// Products, and the routing of experts.

#include <algorithm>

#include "backend/vulkan/encoder.h"
#include "backend/vulkan/kernels.h"

namespace caravan::vulkan {
namespace {

uint64_t tile_products(const Program& program, const Project& operation, uint32_t rows) {
  return uint64_t{block_size} * program[operation.linear.matrix].columns * rows *
         (operation.up ? 2 : 1);
}

void add_rows(AddParameters sum, Range blocks, Encoder& encoder) {
  sum.first_block = blocks.begin;
  sum.blocks = blocks.size();
  sum.rows = encoder.machine.tokens;
  sum.tasks = ceil_div(sum.blocks * sum.rows, threads / 8);
  encoder.recorder.dispatch({Shader::add}, sum);
}

void multiply(const Project& operation, const Placed& result, bool accumulates, Encoder& encoder) {
  const Program& program = encoder.program;
  const Weight& matrix = program[operation.linear.matrix];
  const uint32_t rows = encoder.machine.view(operation.linear.input).rows;
  const uint32_t experts = experts_of(program, operation);
  const Linear& up = operation.up ? *operation.up : operation.linear;
  const Placed input = encoder.place(operation.linear.input);
  const Placed up_input = encoder.place(up.input);
  const Placed factors = encoder.place(operation.factors);
  const RoutingPlaces routing = encoder.routing(operation.routing);
  encoder.recorder.access({input.extent, up_input.extent, factors.extent, routing.extent},
                          {result.extent});

  ProjectParameters product{
      .first = {0, input.view.start, encoder.vector(operation.linear.bias)},
      .up = {0, up_input.view.start, encoder.vector(up.bias)},
      .tile_stride = words(tile_pair_bytes(program, operation)),
      .blocks = program.axis_of(operation.linear.input).blocks(),
      .rows = rows,
      .chunks = chunk_count(rows, experts),
      .factors = factors.start(),
      .expert_starts = routing.starts,
      .expert_tasks = routing.expert_tasks,
      .bias_stride = encoder.machine.assignment.held(matrix).size() * block_size,
      .activation = static_cast<uint32_t>(operation.activation),
      .limit = operation.limit,
      .accumulates = accumulates,
      .quantizes = program[operation.output].storage == Storage::quantized,
      .result = result.view};
  const uint32_t task_tiles =
      chunk_rows(rows, experts) == tiled_tokens ? tiled_tiles / (operation.up ? 2 : 1) : 1;
  for (const Slab& slab : encoder.layout.slabs[encoder.machine.operation]) {
    product.first.weights = words(slab.offset);
    product.up.weights = words(slab.offset + held_block_bytes(matrix));
    product.first_tile = slab.items.begin;
    product.tiles = slab.items.size();
    product.tasks = ceil_div(product.tiles, task_tiles) * product.chunks;
    encoder.recorder.dispatch_heavy(product_kernel(program, operation, rows), product, slab.buffer,
                                    product.tiles * tile_products(program, operation, rows));
  }
}

}  // namespace

cpu::Work work_of(const Project& operation, const cpu::Machine& machine) {
  const Weight& matrix = machine.program[operation.linear.matrix];
  const uint64_t tiles = machine.assignment.held(matrix).size();
  const uint32_t rows = machine.view(operation.linear.input).rows;
  return {tiles * tile_pair_bytes(machine.program, operation) *
              chunk_count(rows, experts_of(machine.program, operation)),
          tiles * tile_products(machine.program, operation, rows)};
}

void encode(const Project& operation, Encoder& encoder) {
  const Placed output = encoder.place(operation.output);
  if (!operation.routing || !operation.accumulate) {
    return multiply(operation, output, operation.accumulate, encoder);
  }
  // Adding as the experts finish would give other bits in each run.
  const uint32_t active = encoder.program[*operation.routing].rows_per_token;
  const Placed slots = encoder.place_at(operation.output, encoder.machine.tokens * active,
                                        encoder.layout.spill_offset);
  multiply(operation, slots, false, encoder);
  const RoutingPlaces routing = encoder.routing(operation.routing);
  encoder.recorder.access({slots.extent, routing.extent}, {output.extent});
  add_rows({.row_slots = active,
            .slots = routing.token_slots,
            .factors = routing.slot_weights,
            .source = slots.view,
            .result = output.view},
           encoder.machine.assignment.held(encoder.program[operation.linear.matrix]), encoder);
}

void encode(const AddScaled& operation, Encoder& encoder) {
  const Placed input = encoder.place(operation.input);
  const Placed factors = encoder.place(operation.factors);
  const Placed output = encoder.place(operation.output);
  encoder.recorder.access({input.extent, factors.extent}, {output.extent});
  add_rows({.row_slots = 1,
            .slots = absent,
            .factors = factors.start(),
            .source = input.view,
            .result = output.view},
           encoder.machine.view(operation.input).held, encoder);
}

void encode(const Route& operation, Encoder& encoder) {
  const uint32_t tokens = encoder.machine.tokens;
  const uint32_t experts = encoder.program.axis_of(operation.output).length;
  const uint32_t active = encoder.program[operation.output].rows_per_token;
  ensure(tokens * active < 1U << slot_bits, "a Step has fewer than four million slots");
  const Placed scores = encoder.place(operation.scores);
  const RoutingPlaces routing = encoder.routing(operation.output);
  const uint64_t spill = encoder.layout.spill_offset;
  const Extent choices{spill, spill + 2 * sizeof(uint32_t) * tokens * active};
  RouteParameters route{.tasks = tokens,
                        .chooses = 1,
                        .sorts = tokens == 1,
                        .tokens = tokens,
                        .experts = experts,
                        .active_experts = active,
                        .normalizes = operation.normalize,
                        .task_slots = chunk_rows(tokens * active, experts),
                        .scores = scores.view,
                        .choices = words(spill),
                        .starts = routing.starts,
                        .slot_tokens = routing.slot_tokens,
                        .slot_weights = routing.slot_weights,
                        .token_slots = routing.token_slots,
                        .expert_tasks = routing.expert_tasks};
  encoder.recorder.access({scores.extent}, {choices, routing.extent});
  encoder.recorder.dispatch({Shader::route}, route);
  if (tokens == 1) return;
  route.tasks = route.sorts = 1;
  route.chooses = 0;
  encoder.recorder.access({choices}, {routing.extent});
  encoder.recorder.dispatch({Shader::route}, route);
}

}  // namespace caravan::vulkan
