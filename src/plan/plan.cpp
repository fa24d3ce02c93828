#include "plan/plan.h"

#include <algorithm>

namespace caravan {
namespace {

// A context shorter than this is no use to someone who did not ask for it.
constexpr uint32_t least_unasked_context = 256;

// A process's measured size moves by some hundred KiB between runs, and a suggestion must survive
// it.
constexpr Bytes suggestion_margin_per_node = mebibytes(1);

void size_nodes(Plan& plan, std::span<const NodeResources> nodes, uint32_t context) {
  plan.capacity.context = context;
  plan.nodes.clear();
  for (const NodeResources& node : nodes) {
    const Layout layout = lay_out(plan.assignment(rank_at(plan.nodes.size())), {node.threads});
    plan.nodes.push_back(
        {{}, layout.total() + node.overhead, layout.weight_bytes, layout.cache_bytes});
  }
}

// In whole pages; 0 if none does.
uint32_t longest_fitting_context(Plan plan, std::span<const NodeResources> nodes, Bytes budget) {
  Range pages{0, plan.capacity.table_length()};
  while (pages.size() > 1) {
    const uint32_t middle = pages.begin + pages.size() / 2;
    size_nodes(plan, nodes, middle * page_positions);
    (plan.planned() <= budget ? pages.begin : pages.end) = middle;
  }
  return pages.begin * page_positions;
}

std::string what_would_fit(Plan plan, std::span<const NodeResources> nodes, Bytes budget) {
  const uint64_t margin = suggestion_margin_per_node.count * nodes.size();
  const uint32_t context =
      longest_fitting_context(plan, nodes, {budget.count - std::min(budget.count, margin)});
  if (context > 0) return fmt::format("The longest context that fits is -c {}.", context);
  size_nodes(plan, nodes, std::min(plan.capacity.context, page_positions));
  return fmt::format(
      "Even a context of {} takes {} with a safe margin. Use {}a smaller quantization or a smaller "
      "model, or free memory.",
      plan.capacity.context, to_string(plan.planned() + Bytes{margin}),
      nodes.size() > 1 ? "fewer nodes, " : "");
}

[[noreturn]] void refuse(const Plan& plan, std::span<const NodeResources> nodes, Bytes budget) {
  Bytes weights;
  Bytes cache;
  for (const NodePlan& node : plan.nodes) {
    weights += node.weights;
    cache += node.cache;
  }
  fail_as(ErrorKind::does_not_fit,
          "the model needs {} ({} of weights, {} of cache for a context of {}, {} for processes "
          "and scratch), but {} is available. {}",
          to_string(plan.planned()), to_string(weights), to_string(cache), plan.capacity.context,
          to_string(Bytes{plan.planned().count - (weights + cache).count}), to_string(budget),
          what_would_fit(plan, nodes, budget));
}

}  // namespace

Bytes Plan::planned() const {
  Bytes total;
  for (const NodePlan& node : nodes) total += node.planned;
  return total;
}

Plan make_plan(std::shared_ptr<const Program> program, std::span<const NodeResources> nodes,
               const PlanWishes& wishes) {
  std::vector<double> shares = wishes.shares;
  if (shares.empty()) {
    for (const NodeResources& node : nodes) shares.push_back(node.threads);
  }
  Plan plan{.cut = cut_program(*program, shares), .capacity = wishes.capacity};
  plan.program = std::move(program);
  plan.resources.assign(nodes.begin(), nodes.end());
  size_nodes(plan, nodes, wishes.capacity.context);
  if (plan.planned() > wishes.budget) {
    const uint32_t context = longest_fitting_context(plan, nodes, wishes.budget);
    if (wishes.context_is_fixed || context < least_unasked_context)
      refuse(plan, nodes, wishes.budget);
    size_nodes(plan, nodes, context);
  }
  const uint64_t spare = (wishes.budget.count - plan.planned().count) / nodes.size();
  for (NodePlan& node : plan.nodes) node.budget = node.planned + Bytes{spare};
  return plan;
}

}  // namespace caravan
