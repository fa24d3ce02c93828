#include "engine/stepper.h"

#include <algorithm>

#include "os/interrupt.h"
#include "sample/logits.h"

namespace caravan {

Stepper::Stepper(const Checkpoint& checkpoint, const Plan& plan, Node& own, Transport& transport)
    : checkpoint_(checkpoint),
      plan_(plan),
      node_(own),
      transport_(transport),
      messenger_(transport),
      embedder_(checkpoint, *plan.program, plan.capacity),
      logits_(round_up(checkpoint.spec.vocabulary_size, block_size)) {
  messenger_.reserve_for_steps(plan.capacity, plan.program->windows.size());
  positions_.reserve(plan.capacity.step_outputs);
}

void Stepper::submit(const Step& step) {
  start_step(step);
  if (plan_.cut.works(Rank::coordinator)) {
    const Program& program = *plan_.program;
    const Range own = node_.assignment().blocks(program[program.embedding.output].axis, Reach::own);
    std::ranges::copy(embedder_.blocks(own), node_.backend().input(step).begin());
    node_.run(step);
  }
  positions_.clear();
  uint32_t first = 0;
  for (const TokenRun& run : step.runs) {
    for (const uint32_t output : step.outputs) {
      if (output - first < run.count) positions_.push_back(run.first_position + output - first);
    }
    first += run.count;
  }
  ++in_flight_;
}

void Stepper::collect(FunctionRef<void(const StepOutput&)> on_output) {
  --in_flight_;
  for (uint32_t output = 0; output < positions_.size(); ++output) {
    const std::span<const float> logits = gather_logits(output);
    if (!all_finite(logits)) {
      fail(
          "{} gave logits that are not finite at position {}. Its weights are probably damaged; "
          "download it again.",
          checkpoint_.source, positions_[output]);
    }
    on_output({.row = logits, .row_hash = hash_logits(logits)});
  }
}

void Stepper::start_step(const Step& step) {
  throw_if_interrupted();
  embedder_.embed(step);
  const Program& program = *plan_.program;
  const std::span<const Range> shares = plan_.cut.of(program[program.embedding.output].axis);
  for (const Rank rank : plan_.cut.working) {
    if (rank == Rank::coordinator) continue;
    const auto input = std::as_bytes(embedder_.blocks(shares[index_of(rank)]));
    node_.count_sent(messenger_.send(rank, Order::step, step) + Bytes{input.size()});
    transport_.post_send(rank, input);
  }
  transport_.wait();
}

std::span<const float> Stepper::gather_logits(uint32_t output) {
  const Program& program = *plan_.program;
  for (const Rank rank : plan_.cut.working) {
    const Range blocks = plan_.cut.of(program[program.logits].axis)[index_of(rank)];
    const auto part = std::span(logits_).subspan(size_t{blocks.begin} * block_size,
                                                 size_t{blocks.size()} * block_size);
    if (rank == Rank::coordinator) {
      std::ranges::copy(node_.backend().logits(output), part.begin());
    } else {
      transport_.post_receive(rank, std::as_writable_bytes(part));
    }
  }
  transport_.wait();
  return std::span(logits_).first(checkpoint_.spec.vocabulary_size);
}

std::vector<NodeReport> Stepper::reports() {
  std::vector<NodeReport> all{node_.report()};
  while (all.size() < transport_.node_count()) {
    messenger_.send(rank_at(all.size()), Order::report);
    all.push_back(messenger_.receive_as<NodeReport>(rank_at(all.size())));
  }
  return all;
}

}  // namespace caravan
