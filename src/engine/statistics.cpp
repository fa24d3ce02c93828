#include "engine/statistics.h"

#include <algorithm>

namespace caravan {
namespace {

// A smaller share of the time is not worth a change of cables or of shares.
constexpr double notable_loss = 0.15;

}  // namespace

PerToken per_token(const StepHistory& history, std::span<const size_t> steps) {
  PerToken total{.nodes = std::vector<NodeShare>(history.costs.size())};
  for (const size_t step : steps) {
    total.tokens += history.steps[step].tokens;
    total.seconds += history.steps[step].seconds;
    total.nodes.front().sent_bytes += static_cast<double>(history.steps[step].fed.count);
    for (size_t node = 0; node < total.nodes.size(); ++node) {
      if (step >= history.costs[node].size()) continue;
      total.nodes[node].compute_seconds += history.costs[node][step].compute_seconds;
      total.nodes[node].sent_bytes += static_cast<double>(history.costs[node][step].sent_bytes);
    }
  }
  const auto tokens = static_cast<double>(std::max<uint64_t>(total.tokens, 1));
  total.seconds /= tokens;
  for (NodeShare& node : total.nodes) {
    node.compute_seconds /= tokens;
    node.sent_bytes /= tokens;
    node.wait_seconds = std::max(total.seconds - node.compute_seconds, 0.0);
  }
  return total;
}

Bottleneck find_bottleneck(const PerToken& cost, const Cut& cut) {
  const auto computing = [&](Rank rank) { return cost.nodes[index_of(rank)].compute_seconds; };
  const double seconds = std::max(cost.seconds, 1e-12);
  // A token passes each stage's slowest node in turn. What is left of its time, it travels.
  double path = 0;
  Bottleneck uneven{Bottleneck::Kind::slow_node, Rank::coordinator, 0};
  for (const Stage& stage : cut.stages) {
    const Rank slowest = std::ranges::max(stage.nodes, {}, computing);
    const Rank fastest = std::ranges::min(stage.nodes, {}, computing);
    path += computing(slowest);
    const double lost = (computing(slowest) - computing(fastest)) / seconds;
    if (lost > uneven.share) uneven = {Bottleneck::Kind::slow_node, slowest, lost};
  }
  const Rank busiest = std::ranges::max(cut.working, {}, computing);
  const double travelling = std::max(1 - path / seconds, 0.0);
  if (cost.nodes.size() > 1 && travelling >= std::max(uneven.share, notable_loss)) {
    return {Bottleneck::Kind::links, busiest, travelling};
  }
  if (uneven.share >= notable_loss) return uneven;
  return {Bottleneck::Kind::computing, busiest, 1 - travelling};
}

}  // namespace caravan
