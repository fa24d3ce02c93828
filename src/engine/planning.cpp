#include "engine/planning.h"

#include <algorithm>
#include <cmath>

#include "backend/cache_strips.h"
#include "engine/loader.h"
#include "engine/stepper.h"
#include "formats/recipe.h"
#include "model/model.h"
#include "model/random_weights.h"
#include "node/loading_memory.h"
#include "node/survey.h"
#include "plan/like_figures.h"
#include "plan/offload.h"
#include "plan/workload.h"
#include "sched/scheduler.h"

namespace caravan {
namespace {

// Models up to these sizes answer faster than anyone reads, however they are cut. So they go on
// all the nodes of one host that the user named, and nobody waits for measurements.
constexpr Bytes small_for_local_nodes = mebibytes(256);
constexpr Bytes small_for_workers = mebibytes(16);
// What such a model may lose on each token by going on the nodes of other hosts too.
constexpr double unnoticed_s = 1e-3;

constexpr uint32_t most_shared_contexts = 4;
constexpr uint64_t most_swap_pages = 1 << 24;

Capacity wanted_capacity(const ModelSpec& spec, const EngineOptions& options) {
  const uint32_t context = options.context.value_or(default_context(spec));
  const uint32_t step_tokens =
      std::min<uint64_t>(options.step_tokens, uint64_t{context} * options.sequences);
  return {context,
          options.sequences,
          step_tokens,
          std::min(options.step_outputs, step_tokens),
          options.cache_type,
          options.cache_positions.value_or(0)};
}

std::shared_ptr<const Program> program_for(const Checkpoint& checkpoint,
                                           const EngineOptions& options) {
  const uint32_t context = wanted_capacity(checkpoint.spec, options).context;
  auto program = std::make_shared<const Program>(
      build_program(checkpoint, {context, options.quantize_activations}));
  if (!program->embedding.positions.empty() && context > checkpoint.spec.trained_context) {
    fail("a context of {} is needed, but {} has embeddings for only {} positions. Ask for less.",
         context, checkpoint.source, checkpoint.spec.trained_context);
  }
  return program;
}

// What a node holds beside its Layout: pieces and messages in transit and, on the coordinator, the
// scheduler's tables and the sampler's candidates.
Bytes node_buffers(const Assignment& assignment, bool share_cache, uint32_t reading_threads) {
  const Program& program = *assignment.program;
  const Bytes loading =
      loading_memory(program, assignment.rank, assignment.cut.stage_of.size(), reading_threads);
  if (assignment.rank != Rank::coordinator) return Node::memory(assignment) + loading;
  // The Stepper is made only once loading has given its buffers back.
  return Node::memory(assignment) +
         std::max(loading, Stepper::memory(program, assignment.cut, assignment.capacity)) +
         Scheduler::memory(assignment.capacity, program.windows.size(), share_cache) +
         Bytes{2 * sizeof(float) * program.axis_of(program.logits).length};
}

std::vector<Alternative> smaller_forms(const Checkpoint& checkpoint, const EngineOptions& options) {
  const bool quantized = std::ranges::any_of(
      checkpoint.tensors, [](const auto& entry) { return info(entry.second.type).quantized(); });
  std::vector<Alternative> forms;
  for (const auto& [recipe, name] : {std::pair("q8_0", "Q8_0"),
                                     {"q6_k", "Q6_K"},
                                     {"q5_k_m", "Q5_K_M"},
                                     {"q4_k_m", "Q4_K_M"},
                                     {"q4_0", "Q4_0"}}) {
    const auto program = [&checkpoint, &options, quantized, type = recipe] {
      // The types that a recipe gives follow from the shape alone.
      return program_for(
          quantize_checkpoint(quantized ? with_random_weights(checkpoint) : checkpoint, type),
          options);
    };
    forms.push_back(
        {fmt::format("It fits in {}: {}--quantize {}.", name,
                     quantized ? "take such a file, or the float weights with " : "", recipe),
         program});
  }
  return forms;
}

bool is_small(const Program& program, Bytes limit) {
  const Workload workload(program);
  return workload.whole_load(workload.all_parts()).held_bytes <= static_cast<double>(limit.count);
}

bool spreads_unmeasured(const Program& program, std::span<const NodeResources> nodes) {
  const bool one_host = std::ranges::all_of(nodes, [&](const NodeResources& node) {
    return !node.host.empty() && node.host == nodes[0].host && node.machine == nodes[0].machine;
  });
  const bool local = std::ranges::all_of(nodes, &NodeResources::is_local);
  return one_host && is_small(program, local ? small_for_local_nodes : small_for_workers);
}

// The options' memory is for the coordinator and the nodes that it forked, together. A card has as
// much again.
void add_own_limits(std::vector<NodeResources>& nodes, const EngineOptions& options) {
  if (!nodes[0].is_card()) nodes[0].overhead += options.reserved;
  nodes[0].spare |= options.cpu_is_spare && has_gpus(nodes);
  for (const auto& [name, budget] : options.lowered_budgets) {
    const auto node = std::ranges::find(nodes, name, &NodeResources::name);
    if (node != nodes.end()) node->budget = std::min(node->budget, budget);
  }
  if (!options.memory) return;
  for (NodeResources& node : nodes) {
    if ((&node == nodes.data() || node.is_local()) && !node.is_card())
      node.pools.push_back({"--memory", *options.memory});
  }
}

PlanWishes wishes_of(const Program& program, std::span<const NodeResources> nodes,
                     const EngineOptions& options) {
  PlanWishes wishes{.split = options.split, .goal = options.goal};
  wishes.may_stream = options.stream_weights;
  const uint32_t reading_threads = nodes[0].host.empty() ? nodes[0].cores : loading_threads();
  wishes.buffers = [&options, reading_threads](const Assignment& assignment) {
    return node_buffers(assignment, options.share_cache, reading_threads);
  };
  const bool measured =
      std::ranges::all_of(nodes, [](const NodeResources& node) { return node.speed.known(); });
  if (!measured || spreads_unmeasured(program, nodes)) {
    wishes.preferred = Split::tensor;
    wishes.tolerance_s = HUGE_VAL;
  } else if (!nodes[0].host.empty() && is_small(program, small_for_workers)) {
    wishes.preferred = Split::tensor;
    wishes.tolerance_s = unnoticed_s;
  }
  return wishes;
}

Plan first_plan(const Checkpoint& checkpoint, const std::shared_ptr<const Program>& program,
                std::vector<NodeResources> nodes, const EngineOptions& options) {
  add_own_limits(nodes, options);
  PlanWishes wishes = wishes_of(*program, nodes, options);
  wishes.capacity = wanted_capacity(checkpoint.spec, options);
  // The file's space is taken at once, so it is no larger than all sequences could fill.
  const uint64_t all_pages = uint64_t{wishes.capacity.table_length()} * wishes.capacity.sequences *
                             program->windows.size();
  wishes.capacity.swap_pages =
      std::min({options.swap_space.count / largest_page(*program, options.cache_type).count,
                all_pages, most_swap_pages});
  wishes.context_is_fixed = options.context.has_value();
  wishes.step_tokens_are_fixed = options.step_tokens_are_fixed;
  wishes.shares = options.shares;
  wishes.gpu_layers = options.gpu_layers;
  if (options.share_cache && !options.cache_positions) {
    wishes.most_shared_contexts = std::min(options.sequences, most_shared_contexts);
  }
  wishes.alternatives = smaller_forms(checkpoint, options);
  return make_plan(program, nodes, wishes);
}

// Going on matters more than the user's shares, or even the kind of split.
Plan later_plan(const Plan& earlier, std::vector<NodeResources> nodes,
                const EngineOptions& options) {
  add_own_limits(nodes, options);
  PlanWishes wishes = wishes_of(*earlier.program, nodes, options);
  wishes.capacity = earlier.capacity;
  wishes.context_is_fixed = true;
  wishes.wants_suggestions = false;
  wishes.split = Split::automatic;
  if (options.split != Split::automatic || !options.shares.empty()) {
    wishes.preferred = options.split == Split::automatic ? Split::tensor : options.split;
    wishes.tolerance_s = HUGE_VAL;
  }
  return make_plan(earlier.program, nodes, wishes);
}

}  // namespace

Plan plan_job(const Checkpoint& checkpoint, Transport& transport, const EngineOptions& options,
              const Plan* earlier, Bytes kept) {
  const auto program = earlier != nullptr ? earlier->program : program_for(checkpoint, options);
  Survey survey(transport, options.node, kept);
  const bool speeds_matter = survey.nodes().size() > (options.cpu_is_spare ? 2 : 1) &&
                             (earlier != nullptr || options.shares.empty()) &&
                             !spreads_unmeasured(*program, survey.nodes());
  const bool recalled = earlier != nullptr && survey.recall(earlier->resources);
  if (!recalled && (speeds_matter || options.always_measure)) survey.measure();
  std::vector<NodeResources> nodes = survey.finish();
  if (!recalled && !options.node.given_resources) level_like_figures(nodes);
  return earlier != nullptr ? later_plan(*earlier, std::move(nodes), options)
                            : first_plan(checkpoint, program, std::move(nodes), options);
}

Plan plan_on_nodes(const Checkpoint& checkpoint, std::vector<NodeResources> nodes,
                   const EngineOptions& options) {
  return first_plan(checkpoint, program_for(checkpoint, options), std::move(nodes), options);
}

}  // namespace caravan
