#include "engine/engine.h"

#include "base/utf8.h"
#include "engine/planning.h"

namespace caravan {

UnsoundOutput::UnsoundOutput(const Checkpoint& checkpoint, uint32_t position)
    : Error(ErrorKind::bad_input,
            fmt::format("{} gave logits that are not finite at position {}. Its weights are "
                        "probably damaged; download it again.",
                        checkpoint.source, position)) {}

Engine::Engine(const Checkpoint& checkpoint, Cluster& cluster, const EngineOptions& options,
               RecoveryListener listener)
    : checkpoint_(checkpoint),
      cluster_(cluster),
      options_(options),
      listener_(std::move(listener)),
      plan_(first_plan()),
      scheduler_(plan_.capacity, plan_.program->windows) {}

Engine::Engine(const Checkpoint& checkpoint, Transport& transport, const EngineOptions& options)
    : checkpoint_(checkpoint),
      fixed_cluster_(std::in_place, transport),
      cluster_(*fixed_cluster_),
      options_(options),
      plan_(first_plan()),
      scheduler_(plan_.capacity, plan_.program->windows) {}

void Engine::replan_and_load() {
  stepper_.reset();
  node_.reset();
  const Bytes kept = loader_.set_aside();
  scheduler_.restart();
  transport_ = &cluster_.connect();
  plan_ = plan_job(checkpoint_, *transport_, options_, &plan_, kept);
  load_plan(listener_.on_loading);
  to_recompute_ = scheduler_.tokens_waiting();
  if (listener_.on_recovered) listener_.on_recovered();
}

void Engine::show_recomputing() {
  const uint64_t left = scheduler_.tokens_waiting();
  if (listener_.on_recomputing)
    listener_.on_recomputing(to_recompute_ - std::min(left, to_recompute_), to_recompute_);
  if (left == 0) to_recompute_ = 0;
}

void Engine::load(const LoadProgress& progress) {
  try {
    load_plan(progress);
  } catch (const Error& error) {
    survive(error);
  }
}

void Engine::load_plan(const LoadProgress& progress) {
  Messenger messenger(*transport_);
  for (uint32_t node = 1; node < transport_->node_count(); ++node) {
    messenger.send(rank_at(node), plan_.assignment(rank_at(node)));
  }
  hear_gpus();
  const auto make_node = [this]() -> Node& {
    return node_.emplace(plan_.assignment(Rank::coordinator), options_.node, *transport_);
  };
  loader_.load(plan_, *transport_, make_node, progress);
  stepper_.emplace(checkpoint_, plan_, *node_, *transport_);
  has_loaded_ = true;
}

void Engine::hear_gpus() {
  Messenger messenger(*transport_);
  std::optional<MemoryRefused> last;
  for (const Rank rank : plan_.cut.working) {
    const NodeResources& node = plan_.resources[index_of(rank)];
    if (rank == Rank::coordinator || !node.gpu) continue;
    const auto refusal = messenger.receive_as<std::string>(rank);
    if (refusal.empty()) continue;
    // Nobody knows how much it would give, so it is asked for a fifth less each time.
    const NodePlan& asked = plan_.nodes[index_of(rank)];
    const Bytes buffers = asked.weights + asked.cache + asked.scratch;
    options_.lowered_budgets.emplace_back(node.name,
                                          Bytes{asked.planned.count - buffers.count / 5});
    last.emplace(node.name, printable(refusal, 400));
  }
  if (last) throw MemoryRefused(*last);
}

bool Engine::advance(OnOutput on_output) {
  return advance(on_output, [](OutputOwner /*owner*/, const UnsoundOutput& error) {
    throw UnsoundOutput(error);
  });
}

bool Engine::advance(OnOutput on_output, OnUnsound on_unsound) {
  return despite_losses([&] {
    while (stepper_->in_flight() < stepper_->limits().steps_in_flight) {
      const Step* step = scheduler_.next(stepper_->limits());
      if (step == nullptr) break;
      stepper_->submit(*step);
    }
    if (stepper_->in_flight() == 0) return false;
    if (to_recompute_ > 0) show_recomputing();
    stepper_->collect([&](const std::optional<StepOutput>& output) {
      losses_without_progress_ = 0;
      const std::optional<OutputOwner> owner = scheduler_.deliver();
      if (!owner) return;
      if (output) {
        on_output(*owner, *output);
      } else {
        on_unsound(*owner, UnsoundOutput(checkpoint_, owner->position));
      }
    });
    return true;
  });
}

bool Engine::step(OnLogits on_logits) {
  return advance(
      [&](OutputOwner owner, const StepOutput& output) { on_logits(owner, output.row); });
}

StepHistory Engine::history() {
  return despite_losses([&] { return stepper_->history(); });
}

std::vector<NodeReport> Engine::reports() {
  return despite_losses([&] { return stepper_->reports(); });
}

}  // namespace caravan
