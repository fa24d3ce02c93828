#include <algorithm>
#include <array>

#include "backend/cpu/machine.h"
#include "backend/weight_stream.h"

namespace caravan::cpu {
namespace {

// Some tiles of one matrix, where a stream has put them.
struct StreamedTiles {
  const std::byte* first = nullptr;
  Range tiles;
};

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

  Range tiles() const {
    return streamed_.first != nullptr ? streamed_.tiles : stripe_of(held_, machine_.stripe);
  }

  /// From now on it has these tiles alone.
  void take(StreamedTiles streamed) { streamed_ = streamed; }

  /// Leaves the bare sums in `finish.sums`, and the tile's bias in `finish`.
  void multiply(uint32_t matrix, uint32_t tile, Range rows, float* sums, TileFinish& finish) const {
    machine_.kernels.multiply[static_cast<size_t>(matrix_.type)](
        {.tile = tile_at(matrix, tile),
         .blocks = input_.held.size(),
         .input = input_.at<std::byte>(0, rows.begin),
         .quantized_input = input_.storage == Storage::quantized,
         .input_stride = input_.rows,
         .tokens = rows.size(),
         .out = sums});
    finish.sums = sums;
    finish.bias = linear_.bias ? machine_.weight(*linear_.bias, tile, matrix) : nullptr;
  }

  uint32_t input_rows() const { return input_.rows; }

  void count(Work& work, uint32_t matrices, uint32_t rows) const {
    work.bytes += held_block_bytes(matrix_) * tiles().size() * matrices;
    work.products += uint64_t{tiles().size()} * block_size * matrix_.columns * rows;
  }

 private:
  const std::byte* tile_at(uint32_t matrix, uint32_t tile) const {
    if (streamed_.first != nullptr) {
      return streamed_.first + (tile - streamed_.tiles.begin) * tile_stride_;
    }
    return first_tile_ + (size_t{matrix} * held_.size() + tile - held_.begin) * tile_stride_;
  }

  const Machine& machine_;
  const Linear& linear_;
  const Weight& matrix_;
  Range held_;
  const std::byte* first_tile_;
  uint64_t tile_stride_;
  BufferView input_;
  StreamedTiles streamed_;
};

std::span<uint16_t> used_experts(const RoutingView& routing, std::span<uint16_t> room) {
  uint32_t used = 0;
  for (uint32_t expert = 0; expert < routing.experts; ++expert) {
    if (!routing.slots_of(expert).empty()) room[used++] = expert;
  }
  return room.first(used);
}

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
    count(1, first_.input_rows());
  }

  void run_routed(const RoutingView& routing) {
    std::array<uint16_t, max_experts> all;
    const auto experts = used_experts(routing, all);
    const uint32_t used = experts.size();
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
    count(used, first_.input_rows());
  }

  void run_streamed(const RoutingView* routing) {
    std::array<uint16_t, max_experts> all{};
    const auto matrices =
        routing != nullptr ? used_experts(*routing, all) : std::span(all).first(1);
    const uint64_t up_offset = held_block_bytes(machine_.program[operation_.linear.matrix]);
    const auto multiply_run = [&](uint32_t matrix, Range tiles, const std::byte* first) {
      first_.take({first, tiles});
      if (up_) up_->take({first + up_offset, tiles});
      const Range rows = routing != nullptr ? routing->slots_of(matrix) : Range{0, output_.rows};
      machine_.pool.run(tiles.size(), [&](uint32_t task, uint32_t thread) {
        if (routing != nullptr && operation_.accumulate) {
          add_expert(*routing, matrix, tiles.begin + task, thread);
        } else {
          write_tile(matrix, tiles.begin + task, rows, thread);
        }
      });
      count(1, rows.size());
    };
    machine_.stream->supply(operation_, matrices, multiply_run);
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

  void count(uint32_t matrices, uint32_t rows) {
    first_.count(machine_.work, matrices, rows);
    if (up_) up_->count(machine_.work, matrices, rows);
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
  if (machine.layout.weights[static_cast<size_t>(operation.linear.matrix)].streamed) {
    // The tiles come from the disk once, so the first stripe does the second's work too.
    if (machine.stripe == Stripe::second) return;
    if (!operation.routing) return projection.run_streamed(nullptr);
    const RoutingView routing(machine, *operation.routing);
    return projection.run_streamed(&routing);
  }
  if (operation.routing) return projection.run_routed(RoutingView(machine, *operation.routing));
  projection.run_dense();
}

}  // namespace caravan::cpu
