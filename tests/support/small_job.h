#pragma once

// What a worker hears of a small job, and a way to run whatever is made of it.

#include <algorithm>

#include "backend/cpu/cpu_backend.h"
#include "program/streaming.h"
#include "support/small_program.h"

namespace caravan {

// Peers that send anything.
struct NoisyExchange final : Exchange {
  explicit NoisyExchange(const Program& running) : program(running) {}

  Ticket post(AxisId axis, Stripe /*stripe*/, std::byte* data, size_t block_bytes) override {
    std::fill_n(data, program[axis].blocks() * block_bytes, std::byte{0xFF});
    return {};
  }
  bool done(Ticket /*ticket*/) override { return true; }
  void wait(Ticket /*ticket*/, FunctionRef<void()> /*meanwhile*/) override {}
  void advance() override {}

  const Program& program;
};

inline constexpr uint32_t honest_variants = 5;

// Each of two weight types in each of two splits, and last a node that streams its weights.
inline Assignment honest_assignment(uint32_t variant) {
  const bool streams = variant == honest_variants - 1;
  SmallShape shape{64, 96, 4, 2, 48, 70, variant % 2 == 0 ? WeightType::q4_0 : WeightType::f16};
  if (streams) shape.hidden = 512;
  const auto program = small_program(shape);
  const std::vector<StageShares> stages{{{0, 1}, {1, 0, 0}}, {{1, 2}, {0, 1, 1}}};
  const Cut cut = variant % 4 < 2 ? cut_program(*program, std::array{1.0, 1.0, 0.0})
                                  : cut_program(*program, stages);
  Assignment assignment{program, cut, rank_at(1), {128, 2, 4, 2, CacheType::q8}};
  if (streams) assignment.weight_memory = least_weight_memory(assignment) + kibibytes(16);
  return assignment;
}

// The first run's window has left its first page behind.
inline Step honest_step() {
  Step step;
  step.tokens = {1, 2, 3, 4};
  step.runs = {{94, 3, 0}, {0, 1, 8}};
  step.page_tables = {~0U, 0, 1, 2, 0, 1, 2, 3, 3, 7};
  step.outputs = {2, 3};
  step.wishes = {{OutputWish::Kind::best, 5}, {}};
  step.moves = {{PageMove::Kind::copy, 1, 0, 7}};
  return step;
}

inline void ensure_placed(const Assignment& assignment, const Layout& layout, const Piece& piece) {
  const uint64_t size = held_block_bytes((*assignment.program)[piece.weight]);
  for (uint32_t block = piece.blocks.begin; block < piece.blocks.end; ++block) {
    if (const auto start = streamed_offset(assignment, layout, piece.weight, piece.matrix, block)) {
      ensure(*start + size <= layout.stream_file_bytes.count,
             "each streamed block lies in the file");
    } else {
      ensure(weight_offset(assignment, layout, piece.weight, piece.matrix, block) + size <=
                 layout.weight_bytes.count,
             "each kept block lies among the weights");
    }
  }
}

inline void load_noise_and_run(const Assignment& assignment, const Step& step) {
  const Program& program = *assignment.program;
  const Layout layout = lay_out(assignment, {1});
  if (layout.total() + layout.stream_file_bytes > mebibytes(8)) return;  // As a budget would.
  const auto backend = make_cpu_backend(assignment, *choose_instruction_set("auto").kernels, {1});
  for (uint32_t id = 0; id < program.weights.size(); ++id) {
    for (const Piece& piece : pieces_of(assignment, WeightId{id})) {
      ensure_placed(assignment, layout, piece);
      backend->weights()->load(piece,
                               std::vector(piece.size.count, static_cast<std::byte>(0x35 * id)));
    }
  }
  std::ranges::fill(backend->input(step), 1.0F);
  NoisyExchange exchange(program);
  backend->run(step, exchange);
}

}  // namespace caravan
