#include "plan/offload.h"

#include <algorithm>

#include "program/device_layout.h"

namespace caravan {
namespace {

// The runs of parts that GPUs can run and that reach one end of the model, with at least one layer.
std::vector<Range> runnable_ends(const Problem& problem, uint32_t most_layers) {
  const uint32_t layers = problem.program().layer_count();
  std::vector<Range> with_output;
  std::vector<Range> without;
  for (uint32_t count = std::min(most_layers, layers); count > 0; --count) {
    const Range last{layers - count, layers + 1};
    if (problem.gpus_run(last)) with_output.push_back(last);
    if (problem.gpus_run({0, count})) without.push_back({0, count});
  }
  if (with_output.empty() || (!without.empty() && without[0].size() >= with_output[0].size())) {
    std::swap(with_output, without);
  }
  with_output.insert(with_output.end(), without.begin(), without.end());
  return with_output;
}

bool competes_with_other_cpus(const Problem& problem) {
  const PlanWishes& wishes = problem.wishes();
  return wishes.split == Split::automatic && wishes.preferred == Split::automatic &&
         std::ranges::any_of(problem.nodes().subspan(1),
                             [](const NodeResources& node) { return !node.gpu; });
}

}  // namespace

bool has_gpus(std::span<const NodeResources> nodes) {
  return std::ranges::any_of(nodes, [](const NodeResources& node) { return node.gpu.has_value(); });
}

Offloads list_offloads(const Problem& problem) {
  const PlanWishes& wishes = problem.wishes();
  const NodeResources& coordinator = problem.nodes()[0];
  if (!has_gpus(problem.nodes()) || coordinator.gpu || !wishes.shares.empty()) return {};
  const bool all_runnable = problem.gpus_run(problem.workload().all_parts());
  if (!coordinator.spare && !wishes.gpu_layers && all_runnable) return {};

  std::vector<Range> parts = runnable_ends(problem, wishes.gpu_layers.value_or(UINT32_MAX));
  parts.emplace_back();
  if (wishes.gpu_layers || !wishes.may_overflow) parts.resize(1);
  return {std::move(parts),
          !wishes.gpu_layers && (!coordinator.spare || competes_with_other_cpus(problem))};
}

Cut cut_with_rest_on_coordinator(const Problem& problem, std::vector<StageShares> stages,
                                 Range offloaded) {
  const uint32_t layers = problem.program().layer_count();
  StageShares own{{}, std::vector<double>(problem.nodes().size())};
  own.proportions[0] = 1;
  if (offloaded.end <= layers) {
    own.layers = {offloaded.end, layers};
    stages.push_back(std::move(own));
  } else if (offloaded.begin > 0) {
    own.layers = {0, offloaded.begin};
    stages.insert(stages.begin(), std::move(own));
  }
  return cut_program(problem.program(), stages);
}

std::string explain_cpu_layers(const Plan& plan, bool was_asked_for) {
  if (!has_gpus(plan.resources)) return {};
  const Program& program = *plan.program;
  const auto on_gpu = [&](Rank rank) { return plan.resources[index_of(rank)].gpu.has_value(); };
  uint32_t layers = 0;
  for (const Stage& stage : plan.cut.stages) {
    if (std::ranges::none_of(stage.nodes, on_gpu)) layers += stage.layers.size();
  }
  const std::string what = layers == 0
                               ? "the output matrix"
                               : fmt::format("{} of {} layers", layers, program.layer_count());
  const std::string unsupported =
      find_unsupported(program, {0, static_cast<uint32_t>(program.operations.size())});
  if (!unsupported.empty()) {
    return fmt::format("the CPU runs {}, since GPUs cannot run {}.", what, unsupported);
  }
  if (was_asked_for || !plan.resources[0].spare || !plan.shows(0)) return {};
  return fmt::format(
      "the CPU runs {}, for which the GPUs have no room. A shorter context (-c) or a smaller "
      "--kv-cache-dtype leaves them more.",
      what);
}

}  // namespace caravan
