#include <algorithm>
#include <array>

#include "backend/cpu/machine.h"

namespace caravan::cpu {
namespace {

// One Linear, with all that is the same for each of its tiles looked up once.
class Product {
 public:
  Product(const Machine& machine, const Linear& linear)
      : machine_(machine),
        linear_(linear),
        matrix_(machine.program[linear.matrix]),
        held_(machine.assignment.held(matrix_)),
        first_tile_(machine.weight<std::byte>(linear.matrix, held_.begin)),
        tile_stride_(machine.layout.weights[static_cast<size_t>(linear.matrix)].stride_bytes),
        input_(machine.view(linear.input)) {}

  Range tiles() const { return stripe_of(held_, machine_.stripe); }

  /// Leaves the bare sums in `finish.sums`, and the tile's bias in `finish`.
  void multiply(uint32_t matrix, uint32_t tile, Range rows, float* sums, TileFinish& finish) const {
    machine_.kernels.multiply[static_cast<size_t>(matrix_.type)](
        {.tile = first_tile_ + (size_t{matrix} * held_.size() + tile - held_.begin) * tile_stride_,
         .blocks = input_.held.size(),
         .input = input_.at<std::byte>(0, rows.begin),
         .quantized_input = input_.storage == Storage::quantized,
         .input_stride = input_.rows,
         .tokens = rows.size(),
         .out = sums});
    finish.sums = sums;
    finish.bias = linear_.bias ? machine_.weight(*linear_.bias, tile, matrix) : nullptr;
  }

  void count(Work& work, uint32_t matrices) const {
    work.bytes += held_block_bytes(matrix_) * tiles().size() * matrices;
    work.products += uint64_t{tiles().size()} * block_size * matrix_.columns * input_.rows;
  }

 private:
  const Machine& machine_;
  const Linear& linear_;
  const Weight& matrix_;
  Range held_;
  const std::byte* first_tile_;
  uint64_t tile_stride_;
  BufferView input_;
};

class Projection {
 public:
  Projection(const Project& operation, Machine& machine)
      : operation_(operation),
        machine_(machine),
        first_(machine, operation.linear),
        output_(machine.view(operation.output)),
        factors_(operation.factors ? machine.view(*operation.factors).at(0) : nullptr) {
    if (operation.up) up_.emplace(machine, *operation.up);
  }

  void run_dense() {
    const Range tiles = first_.tiles();
    machine_.pool.run(tiles.size(), [&](uint32_t task, uint32_t thread) {
      write_tile(0, tiles.begin + task, {0, output_.rows}, thread);
    });
    count(1);
  }

  void run_routed(const RoutingView& routing) {
    std::array<uint16_t, max_experts> all;
    uint32_t used = 0;
    for (uint32_t expert = 0; expert < routing.experts; ++expert) {
      if (!routing.slots_of(expert).empty()) all[used++] = expert;
    }
    const auto experts = std::span(all).first(used);
    const Range tiles = first_.tiles();
    if (operation_.accumulate) {
      // One thread has all of a tile's experts, since they must be added in order. Taking several
      // tiles lets it read each expert in longer runs.
      const uint32_t run = std::max(tiles.size() / (4 * machine_.pool.size()), 1U);
      machine_.pool.run(ceil_div(tiles.size(), run), [&](uint32_t task, uint32_t thread) {
        const uint32_t first = tiles.begin + task * run;
        for (const uint32_t expert : experts) {
          for (uint32_t tile = first; tile < std::min(first + run, tiles.end); ++tile) {
            add_expert(routing, expert, tile, thread);
          }
        }
      });
    } else {
      machine_.pool.run(used * tiles.size(), [&](uint32_t task, uint32_t thread) {
        const uint32_t expert = experts[task / tiles.size()];
        write_tile(expert, tiles.begin + task % tiles.size(), routing.slots_of(expert), thread);
      });
    }
    count(used);
  }

 private:
  TileFinish multiply(const Product& product, uint32_t matrix, uint32_t tile, Range rows,
                      float* sums) const {
    TileFinish in_place{.tokens = rows.size(),
                        .token_factors = factors_ == nullptr ? nullptr : factors_ + rows.begin,
                        .out = sums,
                        .out_stride = block_size};
    product.multiply(matrix, tile, rows, sums, in_place);
    return in_place;
  }

  void write_tile(uint32_t matrix, uint32_t tile, Range rows, uint32_t thread) const {
    const KernelSet& kernels = machine_.kernels;
    float* sums = machine_.scratch(thread, 0);
    TileFinish finish = multiply(first_, matrix, tile, rows, sums);
    if (up_ || operation_.activation != Activation::none || output_.storage == Storage::quantized) {
      kernels.finish(finish);
      float* up = up_ ? machine_.scratch(thread, 1) : nullptr;
      if (up_) kernels.finish(multiply(*up_, matrix, tile, rows, up));
      kernels.activate(operation_.activation, operation_.limit, sums, up,
                       size_t{rows.size()} * block_size);
      finish = {.sums = sums, .tokens = rows.size()};
    }
    if (output_.storage == Storage::quantized) {
      return kernels.quantize(sums, output_.at<ActivationBlock>(tile, rows.begin), rows.size());
    }
    finish.accumulate = operation_.accumulate;
    finish.out = output_.at(tile, rows.begin);
    finish.out_stride = output_.row_stride();
    kernels.finish(finish);
  }

  void add_expert(const RoutingView& routing, uint32_t expert, uint32_t tile,
                  uint32_t thread) const {
    const Range slots = routing.slots_of(expert);
    float* sums = machine_.scratch(thread, 0);
    machine_.kernels.finish(multiply(first_, expert, tile, slots, sums));
    for (uint32_t slot = slots.begin; slot < slots.end; ++slot, sums += block_size) {
      machine_.kernels.finish({.sums = sums,
                               .tokens = 1,
                               .token_factors = &routing.weights[slot],
                               .accumulate = true,
                               .out = output_.at(tile, routing.tokens[slot])});
    }
  }

  void count(uint32_t matrices) {
    first_.count(machine_.work, matrices);
    if (up_) up_->count(machine_.work, matrices);
  }

  const Project& operation_;
  Machine& machine_;
  Product first_;
  std::optional<Product> up_;
  BufferView output_;
  const float* factors_;
};

}  // namespace

void execute(const Project& operation, Machine& machine) {
  Projection projection(operation, machine);
  if (operation.routing) return projection.run_routed(RoutingView(machine, *operation.routing));
  projection.run_dense();
}

}  // namespace caravan::cpu
