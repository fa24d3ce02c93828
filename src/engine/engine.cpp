#include "engine/engine.h"

#include <algorithm>

#include "model/model.h"
#include "os/interrupt.h"
#include "os/resources.h"
#include "sample/logits.h"

namespace caravan {
namespace {

// Reading and packing keep up with any disk long before this.
uint32_t loading_threads() { return std::min(usable_cores(), 16U); }

Capacity wanted_capacity(const ModelSpec& spec, const EngineOptions& options) {
  const uint32_t context = options.context.value_or(default_context(spec));
  const uint32_t step_tokens =
      std::min<uint64_t>(options.step_tokens, uint64_t{context} * options.sequences);
  return {context, options.sequences, step_tokens, std::min(options.step_outputs, step_tokens),
          options.cache_type};
}

// What only the coordinator holds: embedded tokens, pieces in transit, and a row of logits
// with the sampler's candidates.
Bytes coordinator_memory(const Program& program, const Capacity& capacity) {
  return Embedder::memory(program, capacity) +
         Bytes{largest_piece(program).count * loading_threads() +
               3 * sizeof(float) * program.axis_of(program.logits).length};
}

}  // namespace

Engine::Engine(const Checkpoint& checkpoint, Transport& transport, const EngineOptions& options)
    : checkpoint_(checkpoint),
      transport_(transport),
      messenger_(transport),
      node_options_(options.node),
      plan_(plan_job(options)),
      scheduler_(plan_.capacity, plan_.program->windows),
      embedder_(checkpoint, *plan_.program, plan_.capacity),
      logits_(round_up(checkpoint.spec.vocabulary_size, block_size)) {}

Plan Engine::plan_job(const EngineOptions& options) {
  const Capacity capacity = wanted_capacity(checkpoint_.spec, options);
  const auto program = std::make_shared<const Program>(
      build_program(checkpoint_, {capacity.context, options.quantize_activations}));
  if (!program->embedding.positions.empty() &&
      capacity.context > checkpoint_.spec.trained_context) {
    fail("a context of {} is needed, but {} has embeddings for only {} positions. Ask for less.",
         capacity.context, checkpoint_.source, checkpoint_.spec.trained_context);
  }

  resources_.push_back(node_resources(options.node, transport_));
  resources_[0].overhead += coordinator_memory(*program, capacity);
  while (resources_.size() < transport_.node_count()) {
    resources_.push_back(messenger_.receive_as<NodeResources>(rank_at(resources_.size())));
  }
  const Bytes usable = usable_memory() + resident_memory();
  return make_plan(program, resources_,
                   {capacity, options.context.has_value(), options.shares,
                    std::min(usable, options.memory.value_or(usable))});
}

void Engine::load(const LoadProgress& progress) {
  for (uint32_t node = 1; node < transport_.node_count(); ++node) {
    messenger_.send(rank_at(node), plan_.assignment(rank_at(node)));
  }
  node_.emplace(plan_.assignment(Rank::coordinator), node_options_, transport_);
  load_weights(checkpoint_, plan_, *node_, transport_, loading_threads(), progress);
  messenger_.reserve_for_steps(plan_.capacity, plan_.program->windows.size());
}

bool Engine::step(OnLogits on_logits) {
  const Step* step = scheduler_.next();
  if (step == nullptr) return false;
  start_step(*step);
  if (plan_.cut.works(Rank::coordinator)) {
    const Program& program = *plan_.program;
    const Range own =
        node_->assignment().blocks(program[program.embedding.output].axis, Reach::own);
    std::ranges::copy(embedder_.blocks(own), node_->backend().input(*step).begin());
    node_->run(*step);
  }
  for (uint32_t output = 0; output < step->outputs.size(); ++output) {
    const OutputOwner owner = scheduler_.owners()[output];
    const std::span<const float> logits = gather_logits(output);
    if (!all_finite(logits)) {
      fail(
          "{} gave logits that are not finite at position {}. Its weights are probably damaged; "
          "download it again.",
          checkpoint_.source, owner.position);
    }
    on_logits(owner, logits);
  }
  return true;
}

void Engine::start_step(const Step& step) {
  throw_if_interrupted();
  embedder_.embed(step);
  const Program& program = *plan_.program;
  const std::span<const Range> shares = plan_.cut.of(program[program.embedding.output].axis);
  for (const Rank rank : plan_.cut.working) {
    if (rank == Rank::coordinator) continue;
    const auto input = std::as_bytes(embedder_.blocks(shares[index_of(rank)]));
    node_->count_sent(messenger_.send(rank, Order::step, step) + Bytes{input.size()});
    transport_.post_send(rank, input);
  }
  transport_.wait();
}

std::span<const float> Engine::gather_logits(uint32_t output) {
  const Program& program = *plan_.program;
  for (const Rank rank : plan_.cut.working) {
    const Range blocks = plan_.cut.of(program[program.logits].axis)[index_of(rank)];
    const auto part = std::span(logits_).subspan(size_t{blocks.begin} * block_size,
                                                 size_t{blocks.size()} * block_size);
    if (rank == Rank::coordinator) {
      std::ranges::copy(node_->backend().logits(output), part.begin());
    } else {
      transport_.post_receive(rank, std::as_writable_bytes(part));
    }
  }
  transport_.wait();
  return std::span(logits_).first(checkpoint_.spec.vocabulary_size);
}

std::vector<NodeReport> Engine::reports() {
  std::vector<NodeReport> all{node_->report()};
  while (all.size() < transport_.node_count()) {
    messenger_.send(rank_at(all.size()), Order::report);
    all.push_back(messenger_.receive_as<NodeReport>(rank_at(all.size())));
  }
  return all;
}

}  // namespace caravan
