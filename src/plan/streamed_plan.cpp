#include "plan/streamed_plan.h"

#include <algorithm>

#include "plan/candidates.h"
#include "plan/offload.h"
#include "plan/search.h"
#include "program/streaming.h"

namespace caravan {
namespace {

// A SATA or USB solid-state disk. Nobody measures it.
constexpr double assumed_disk_bytes_per_s = 400e6;

// Each byte of cache costs a byte of disk reading for each token, so a context that the user did
// not ask for gets an eighth of the memory at most.
uint32_t streaming_context(const Search& search, const PlanWishes& wishes) {
  uint32_t context = wishes.capacity.context;
  for (; !wishes.context_is_fixed && context >= 2 * least_unasked_context; context /= 2) {
    const Capacity capacity = search.least_capacity(context);
    uint64_t cache = 0;
    for (const NodePlan& node : search.attempt(capacity).nodes) cache += node.cache.count;
    if (cache <= search.problem(capacity).total_budget().count / 8) break;
  }
  return context;
}

void set_weights(NodePlan& node, Bytes weights) {
  node.planned = Bytes{node.planned.count - node.weights.count} + weights;
  node.weights = weights;
}

// Gives these nodes the same part of the weights that they still lack, as large as fits.
void grow_together(const Problem& problem, Plan& plan, std::span<const Rank> ranks,
                   std::span<const NodePlan> whole) {
  const std::vector<NodePlan> start = plan.nodes;
  const auto fits_with = [&](double part) {
    for (const Rank rank : ranks) {
      const Bytes held = start[index_of(rank)].weights;
      const auto lacking = static_cast<double>(whole[index_of(rank)].weights.count - held.count);
      set_weights(plan.nodes[index_of(rank)], held + Bytes{static_cast<uint64_t>(part * lacking)});
    }
    return problem.fits(plan);
  };
  if (fits_with(1)) return;
  double part = 0;
  for (int bit = 1; bit <= 24; ++bit) {
    if (const double more = part + 1.0 / (1 << bit); fits_with(more)) part = more;
  }
  fits_with(part);
}

// As if all experts were equally busy, which is the worst case.
double streamed_per_token(const Assignment& assignment, const Layout& layout) {
  const Program& program = *assignment.program;
  double bytes = 0;
  for (const Operation& operation : program.operations) {
    const auto* project = std::get_if<Project>(&operation);
    if (project == nullptr) continue;
    const WeightRegion& region = layout.weights[static_cast<size_t>(project->linear.matrix)];
    if (!region.streamed) continue;
    const Weight& weight = program[project->linear.matrix];
    const uint32_t tiles = assignment.held(weight).size() - region.streamed->kept_tiles;
    const double used = project->routing ? program[*project->routing].rows_per_token : 1;
    bytes += static_cast<double>(region.stride_bytes) * tiles * used *
             (weight.matrices - region.streamed->kept_experts) / weight.matrices;
  }
  return bytes;
}

void slow_to_disk(Prediction& prediction, const Capacity& capacity, Rank rank, double bytes) {
  const double steps_per_s = assumed_disk_bytes_per_s / std::max(bytes, 1.0);
  if (steps_per_s >= prediction.tokens_per_s) return;
  prediction = {
      .tokens_per_s = steps_per_s,
      .all_tokens_per_s = std::min(prediction.all_tokens_per_s, steps_per_s * capacity.sequences),
      .prompt_tokens_per_s =
          std::min(prediction.prompt_tokens_per_s, steps_per_s * capacity.step_tokens),
      .limit = Limit::disk,
      .slowest = rank};
}

std::optional<Plan> streamed_at(const Search& search, const Capacity& capacity) {
  const Problem problem = search.problem(capacity);
  Plan plan = search.attempt(capacity);
  const std::vector<NodePlan> whole = plan.nodes;
  for (const Rank rank : plan.cut.working) {
    if (problem.nodes()[index_of(rank)].gpu) return std::nullopt;
    set_weights(plan.nodes[index_of(rank)], least_weight_memory(plan.assignment(rank)));
  }
  if (!problem.fits(plan)) return std::nullopt;
  grow_together(problem, plan, plan.cut.working, whole);
  for (const Rank rank : plan.cut.working) grow_together(problem, plan, {&rank, 1}, whole);

  plan.prediction = predict(problem, plan);
  for (uint32_t i = 0; i < plan.nodes.size(); ++i) {
    NodePlan& node = plan.nodes[i];
    if (!problem.pools().empty()) node.budget = node.planned;
    node.weight_memory = node.weights;
    const Assignment assignment = plan.assignment(rank_at(i));
    const Layout layout = lay_out(assignment, {problem.nodes()[i].threads});
    set_weights(node, layout.weight_bytes);
    node.streamed = layout.streamed_bytes;
    slow_to_disk(plan.prediction, capacity, rank_at(i), streamed_per_token(assignment, layout));
  }
  return plan;
}

// Only CPUs stream.
PlanWishes without_gpus(std::span<const NodeResources> nodes, PlanWishes wishes) {
  const auto cpus =
      std::ranges::count(nodes, false, [](auto& node) { return node.gpu.has_value(); });
  if (!has_gpus(nodes) || cpus == 0 || !wishes.shares.empty()) return wishes;
  for (const NodeResources& node : nodes) {
    wishes.shares.push_back(node.gpu ? 0 : static_cast<double>(node.budget.count + 1));
  }
  return wishes;
}

}  // namespace

std::optional<Plan> streamed_plan(const std::shared_ptr<const Program>& program,
                                  std::span<const NodeResources> nodes, const PlanWishes& wishes) {
  const PlanWishes on_cpus = without_gpus(nodes, wishes);
  const Search search(program, nodes, on_cpus);
  const Capacity least = search.least_capacity(streaming_context(search, wishes));
  // Each Step of a prompt reads the disk once, so long ones are worth their buffers.
  Capacity with_long_steps = least;
  with_long_steps.step_tokens = wishes.capacity.step_tokens;
  std::optional<Plan> plan = streamed_at(search, with_long_steps);
  return plan ? plan : streamed_at(search, least);
}

}  // namespace caravan
