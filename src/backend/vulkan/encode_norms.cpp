#include "backend/vulkan/encoder.h"

namespace caravan::vulkan {
namespace {

// A norm, and the operations after it that the same dispatch can do.
class NormRun {
 public:
  NormRun(Encoder& encoder, BufferId along, Reach reach)
      : encoder_(encoder),
        axis_(encoder.program[along].axis),
        blocks_(encoder.machine.assignment.blocks(axis_, reach)),
        rows_(encoder.machine.view(along).rows) {}

  std::optional<BufferId> source;
  std::optional<WeightId> weights;
  std::optional<WeightId> bias;
  float epsilon = 0;
  std::optional<BufferId> floats;
  std::optional<BufferId> quantized;
  std::optional<BufferId> squares;
  std::optional<BufferId> factors;

  void take_on_followers() {
    while (take_on_quantize() || take_on_inverse_rms()) encoder_.through = encoder_.next_index();
    // The memory of what nobody else reads may already be that of a follower's result.
    if (!encoder_.needed_later(*floats)) floats.reset();
    if (squares && !encoder_.needed_later(*squares)) squares.reset();
  }

  void dispatch() const {
    const Placed from = encoder_.place(source);
    const Placed weighed = encoder_.place(floats);
    const Placed codes = encoder_.place(quantized);
    const Placed sums = encoder_.place(squares);
    const Placed inverses = encoder_.place(factors);
    encoder_.recorder.access(
        {source ? from.extent : sums.extent},
        {weighed.extent, codes.extent, source ? sums.extent : Extent{}, inverses.extent});
    encoder_.recorder.dispatch({Shader::norm},
                               NormParameters{.tasks = blocks_.empty() ? 0 : rows_,
                                              .first_block = blocks_.begin,
                                              .end_block = blocks_.end,
                                              .values_in_row = encoder_.program[axis_].length,
                                              .source = from.view,
                                              .weights = encoder_.vector(weights),
                                              .bias = encoder_.vector(bias),
                                              .epsilon = epsilon,
                                              .floats = weighed.view,
                                              .quantized = codes.view,
                                              .squares = sums.view,
                                              .factors = inverses.start()});
  }

 private:
  bool can_write(BufferId result, Reach reach) const {
    return encoder_.machine.assignment.blocks(axis_, reach) == blocks_ &&
           !encoder_.place(result).extent.overlaps(encoder_.place(source).extent);
  }

  bool take_on_quantize() {
    const auto* next = encoder_.next<Quantize>();
    if (next == nullptr || quantized || next->input != floats) return false;
    if (can_write(next->output, next->reach)) quantized = next->output;
    return quantized.has_value();
  }

  bool take_on_inverse_rms() {
    const auto* next = encoder_.next<InverseRms>();
    if (next == nullptr || factors || next->squares != squares) return false;
    if (can_write(next->output, Reach::all)) factors = next->output;
    epsilon = next->epsilon;
    return factors.has_value();
  }

  Encoder& encoder_;
  AxisId axis_;
  Range blocks_;
  uint32_t rows_;
};

}  // namespace

void encode(const Weigh& operation, Encoder& encoder) {
  NormRun run(encoder, operation.input, operation.reach);
  run.source = operation.input;
  run.weights = operation.weights;
  run.floats = operation.output;
  run.squares = operation.squares;
  run.take_on_followers();
  run.dispatch();
}

void encode(const LayerNorm& operation, Encoder& encoder) {
  NormRun run(encoder, operation.input, Reach::all);
  run.source = operation.input;
  run.weights = operation.weights;
  run.bias = operation.bias;
  run.epsilon = operation.epsilon;
  run.floats = operation.output;
  run.take_on_followers();
  run.dispatch();
}

void encode(const Quantize& operation, Encoder& encoder) {
  NormRun run(encoder, operation.input, operation.reach);
  run.source = operation.input;
  run.quantized = operation.output;
  run.dispatch();
}

void encode(const InverseRms& operation, Encoder& encoder) {
  NormRun run(encoder, operation.squares, Reach::all);
  run.squares = operation.squares;
  run.epsilon = operation.epsilon;
  run.factors = operation.output;
  run.dispatch();
}

}  // namespace caravan::vulkan
