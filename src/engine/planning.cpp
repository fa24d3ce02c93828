#include "engine/planning.h"

#include <algorithm>

#include "engine/embedder.h"
#include "engine/loader.h"
#include "model/model.h"
#include "node/survey.h"
#include "os/resources.h"

namespace caravan {
namespace {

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

Plan plan_job(const Checkpoint& checkpoint, Transport& transport, const EngineOptions& options,
              const Plan* earlier) {
  const Capacity capacity =
      earlier != nullptr ? earlier->capacity : wanted_capacity(checkpoint.spec, options);
  const auto program = earlier != nullptr
                           ? earlier->program
                           : std::make_shared<const Program>(build_program(
                                 checkpoint, {capacity.context, options.quantize_activations}));
  if (!program->embedding.positions.empty() && capacity.context > checkpoint.spec.trained_context) {
    fail("a context of {} is needed, but {} has embeddings for only {} positions. Ask for less.",
         capacity.context, checkpoint.source, checkpoint.spec.trained_context);
  }

  std::vector<NodeResources> nodes = survey_nodes(transport, options.node);
  nodes[0].overhead += coordinator_memory(*program, capacity) + options.reserved;
  const Bytes usable = usable_memory() + resident_memory();
  return make_plan(program, nodes,
                   {capacity, earlier != nullptr || options.context.has_value(),
                    earlier != nullptr ? std::vector<double>() : options.shares,
                    std::min(usable, options.memory.value_or(usable))});
}

}  // namespace caravan
