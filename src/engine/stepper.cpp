#include "engine/stepper.h"

#include <algorithm>

#include "os/interrupt.h"
#include "sample/candidates.h"
#include "sample/logits.h"

namespace caravan {
namespace {

// The coordinator's handovers to the workers of the first stage, or to those of none.
std::vector<Handover> heralded_in(uint32_t stage, const Program& program, const Cut& cut) {
  std::vector<Handover> targets;
  for (uint32_t node = 1; node < cut.stage_of.size(); ++node) {
    if (cut.stage_of[node] != stage) continue;
    targets.push_back({rank_at(node), entering_blocks(program, cut, rank_at(node)), true});
  }
  return targets;
}

size_t longest_answer(const Program& program) {
  return std::max(program.axis_of(program.logits).length,
                  program.axis_of(program.hidden.values).length);
}

}  // namespace

Stepper::Stepper(const Checkpoint& checkpoint, const Plan& plan, Node& own, Transport& transport)
    : checkpoint_(checkpoint),
      program_(*plan.program),
      cut_(plan.cut),
      node_(own),
      transport_(transport),
      embedder_(checkpoint, program_, plan.capacity),
      first_stage_(transport, program_, plan.capacity, heralded_in(0, program_, cut_)),
      idle_nodes_(transport, program_, plan.capacity, heralded_in(Cut::no_stage, program_, cut_)),
      limits_(step_limits(program_, cut_)),
      own_stage_(cut_.stage_of[index_of(Rank::coordinator)]),
      steps_(limits_.steps_in_flight),
      candidates_(size_t{2} * max_candidates),
      values_(longest_answer(program_)) {
  for (Step& step : steps_) step.reserve(plan.capacity, program_.windows.size());
  for (const Rank rank : cut_.stages.back().nodes) {
    answerers_.push_back({rank, Summary(plan.capacity)});
  }
}

Bytes Stepper::memory(const Program& program, const Cut& cut, const Capacity& capacity) {
  Bytes total = Embedder::memory(program, capacity);
  for (const Handover& target : heralded_in(0, program, cut)) {
    total += mail_memory(program, capacity, target);
  }
  return total + Bytes{cut.stages.size() * step_bytes(capacity, program.windows.size()).count +
                       cut.stages.back().nodes.size() * Summary::memory(capacity).count +
                       sizeof(float) * longest_answer(program)};
}

// While the first stage works on one Step, stage k works on the k-th before it. The coordinator
// keeps to that in `submit` and in `collect`, so it never waits for a node that is waiting for it.
void Stepper::submit(const Step& step) {
  throw_if_interrupted();
  ensure(in_flight() < steps_.size() && step.wishes.size() == step.outputs.size(),
         "a Step has a place in the pipeline, and a wish for each output");
  if (in_flight() == 0) watch_ = {};
  steps_[submitted_++ % steps_.size()] = step;
  embedder_.embed(step);
  const Range all{0, program_.axis_of(program_.embedding.output).blocks()};
  const Bytes sent = first_stage_.send(
      step, {embedder_.blocks(all), 0, static_cast<uint32_t>(step.tokens.size())});
  node_.count_sent(sent);
  if (own_stage_ == Cut::no_stage) fed_ += sent;
  if (own_stage_ == 0) {
    std::ranges::copy(embedder_.blocks(entering_blocks(program_, cut_, Rank::coordinator)),
                      node_.backend().input(step).begin());
  }
  if (submitted_ > own_stage_) run_own_part(submitted_ - own_stage_);
}

void Stepper::run_own_part(uint64_t until) {
  while (run_here_ < until) node_.run(step_at(run_here_++));
}

void Stepper::collect(FunctionRef<void(const std::optional<StepOutput>&)> on_output) {
  if (own_stage_ != Cut::no_stage) {
    run_own_part(std::min(submitted_, collected_ + cut_.stages.size() - own_stage_));
  }
  const Step& step = step_at(collected_++);
  receive_summaries(step);
  for (uint32_t output = 0; output < step.outputs.size(); ++output) {
    on_output(merge_output(step, output));
  }
  const double seconds = watch_.lap();
  busy_seconds_ += seconds;
  records_.add({static_cast<uint32_t>(step.tokens.size()),
                static_cast<uint32_t>(step.outputs.size()), static_cast<float>(seconds),
                std::exchange(fed_, {})});
}

void Stepper::receive_summaries(const Step& step) {
  if (step.outputs.empty()) return;
  const Transport::Mark before = transport_.mark();
  for (Answerer& answerer : answerers_) {
    const std::span<std::byte> room = answerer.summary.room_for(step);
    if (answerer.rank == Rank::coordinator) {
      std::ranges::copy(node_.summary(), room.begin());
    } else {
      node_.post_receive(answerer.rank, room);
    }
  }
  wait_since(before);
}

std::optional<StepOutput> Stepper::merge_output(const Step& step, uint32_t output) {
  const OutputWish& wish = step.wishes[output];
  const uint32_t position = step.position_of(step.outputs[output]);
  StepOutput merged;
  bool finite = true;
  for (Answerer& answerer : answerers_) {
    const Summary::Entry entry = answerer.summary.next(wish);
    merged.row_hash += entry.digest.hash;
    finite &= entry.digest.finite;
    for (const Candidate& candidate : entry.candidates) {
      if (candidate.token < checkpoint_.spec.vocabulary_size) continue;
      fail("{} chose a token that does not exist. Run one version on all nodes.",
           transport_.name(answerer.rank));
    }
    const auto end = std::ranges::copy(entry.candidates, &candidates_[merged.best.size()]).out;
    merged.best = merge_candidates(wish, position + 1, {candidates_.data(), end});
  }
  if (wish.kind == OutputWish::Kind::row) merged.row = gather_values(output, wish);
  if (wish.kind == OutputWish::Kind::hidden) merged.hidden = gather_values(output, wish);
  if (!finite || !all_finite(merged.hidden)) return std::nullopt;
  return merged;
}

std::span<const float> Stepper::gather_values(uint32_t output, const OutputWish& wish) {
  const Transport::Mark before = transport_.mark();
  Range range;
  for (const Answerer& answerer : answerers_) {
    range = answered_values(program_, cut_, answerer.rank, wish);
    const auto part = std::span(values_).subspan(range.begin, range.size());
    if (answerer.rank == Rank::coordinator) {
      std::ranges::copy(node_.whole_answer(output, wish), part.begin());
    } else if (!part.empty()) {
      node_.post_receive(answerer.rank, std::as_writable_bytes(part));
    }
  }
  wait_since(before);
  return std::span(values_).first(range.end);
}

void Stepper::wait_since(Transport::Mark before) {
  node_.wait_for(transport_.mark().since(before));
}

template <class Reply>
std::vector<Reply> Stepper::ask_all(Order order, Reply own) {
  ensure(in_flight() == 0, "nodes are asked between Steps");
  first_stage_.send(order);
  idle_nodes_.send(order);
  node_.pass_on(order);
  Messenger messenger(transport_);
  std::vector<Reply> all{std::move(own)};
  while (all.size() < transport_.node_count()) {
    all.push_back(messenger.receive_as<Reply>(rank_at(all.size())));
  }
  return all;
}

std::vector<NodeReport> Stepper::reports() {
  std::vector<NodeReport> all = ask_all(Order::report, node_.report());
  if (cut_.stages.size() == 1) return all;
  // A worker cannot tell the wait for the stage before it from a pause between requests.
  for (const Rank rank : cut_.working) {
    NodeReport& report = all[index_of(rank)];
    report.wait_seconds = std::max(report.wait_seconds, busy_seconds_ - report.compute_seconds);
  }
  return all;
}

StepHistory Stepper::history() {
  return {records_.list(), ask_all(Order::costs, node_.recent_costs())};
}

}  // namespace caravan
