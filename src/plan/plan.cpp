#include "plan/plan.h"

#include <algorithm>

#include "plan/offload.h"
#include "plan/refusal.h"
#include "plan/search.h"
#include "plan/streamed_plan.h"

namespace caravan {
namespace {

// A context that nobody asked for is shortened as far as this to keep all layers on the GPUs.
constexpr uint32_t least_context_for_gpus = 2048;

std::optional<Plan> plan_without_overflow(const std::shared_ptr<const Program>& program,
                                          std::span<const NodeResources> nodes, PlanWishes wishes) {
  wishes.may_overflow = false;
  std::optional<Plan> plan = Search(program, nodes, wishes).best_plan();
  const uint32_t least = std::min(wishes.capacity.context, least_context_for_gpus);
  return plan && plan->capacity.context >= least ? std::move(plan) : std::nullopt;
}

std::string why_left_out(const Problem& problem, const Plan& plan, uint32_t index) {
  const PlanWishes& wishes = problem.wishes();
  const NodeResources& node = problem.nodes()[index];
  if (node.spare) return "the GPUs hold the model";
  if (!wishes.shares.empty()) return "its share is too small for any";
  if (node.gpu && plan.nodes[index].weight_memory) return "GPUs cannot stream weights";
  if (node.gpu && !problem.gpus_run(problem.workload().all_parts())) {
    return "it cannot run these layers";
  }
  if (index == 0 && wishes.gpu_layers && has_gpus(problem.nodes())) return "-ngl leaves it nothing";
  const double room = static_cast<double>(node.budget.count) - problem.idle_bytes(index) -
                      problem.working_bytes(index, true);
  if (room < problem.footprint().whole_bytes(problem.workload().all_parts()) / 100) {
    return "it has too little memory to help";
  }
  if (wishes.split != Split::automatic || !plan.prediction.measured) {
    return "there is nothing left for it";
  }
  const NodeResources& busiest = problem.nodes()[index_of(plan.prediction.slowest)];
  if (node.speed.time_share < busiest.speed.time_share) {
    return fmt::format("it has its cores only {:.0f}% of the time, and would hold the others up",
                       100 * node.speed.time_share);
  }
  if (node.speed.read_bytes_per_s < busiest.speed.read_bytes_per_s / 4) {
    return "it is too slow to help";
  }
  if (node.link.latency_s < 2e-5 && node.machine_speed.known()) {
    return "the other nodes of its machine already use all of its speed";
  }
  return fmt::format("its link ({:.0f} Mbit/s, {:.0f} us) would cost more than it saves",
                     node.link.bytes_per_s * 8e-6, node.link.latency_s * 1e6);
}

}  // namespace

Bytes Plan::planned() const {
  Bytes total;
  for (const NodePlan& node : nodes) total += node.planned;
  return total;
}

Split Plan::split() const {
  if (cut.stages.size() == 1) return Split::tensor;
  return cut.stages.size() == cut.working.size() ? Split::pipeline : Split::mixed;
}

Plan make_plan(std::shared_ptr<const Program> program, std::span<const NodeResources> nodes,
               const PlanWishes& wishes) {
  if (!wishes.shares.empty() && wishes.shares.size() != nodes.size()) {
    fail_as(ErrorKind::usage, "--shares lists {} shares for {} nodes. Give one for each node.",
            wishes.shares.size(), nodes.size());
  }
  const Search search(program, nodes, wishes);
  std::optional<Plan> plan;
  if (nodes[0].spare) plan = plan_without_overflow(program, nodes, wishes);
  if (!plan) plan = search.best_plan();
  if (!plan && wishes.may_stream) plan = streamed_plan(program, nodes, wishes);
  if (!plan) throw explain_refusal(program, nodes, wishes);
  if (plan->cut.working.size() < nodes.size()) {
    const Problem problem = search.problem(plan->capacity);
    for (uint32_t i = 0; i < nodes.size(); ++i) {
      if (plan->cut.works(rank_at(i))) continue;
      NodePlan& node = plan->nodes[i];
      node.left_out = why_left_out(problem, *plan, i);
      // Nothing is planned for one whose bare process is over its budget.
      if (node.planned > node.budget) node.planned = node.scratch = {};
    }
  }
  plan->note = explain_cpu_layers(*plan, wishes.gpu_layers || !wishes.shares.empty());
  return std::move(*plan);
}

}  // namespace caravan
