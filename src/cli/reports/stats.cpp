#include "cli/reports/stats.h"

#include <nlohmann/json.hpp>

#include "cli/terminal.h"

namespace caravan {
namespace {

Json cost_json(const PerToken& cost, const Plan& plan) {
  Json nodes = Json::array();
  for (size_t i = 0; i < cost.nodes.size(); ++i) {
    if (!plan.shows(i)) continue;
    const NodeShare& node = cost.nodes[i];
    nodes.push_back({{"compute_s", node.compute_seconds},
                     {"wait_s", node.wait_seconds},
                     {"sent_bytes", node.sent_bytes}});
  }
  return {{"tokens", cost.tokens}, {"seconds", cost.seconds}, {"nodes", nodes}};
}

void print_cost(std::string label, const PerToken& cost, const Plan& plan) {
  for (size_t i = 0; i < cost.nodes.size(); ++i) {
    const NodeShare& node = cost.nodes[i];
    if (!plan.shows(i) || (!plan.cut.works(rank_at(i)) && node.sent_bytes == 0)) continue;
    print_note(fmt::format("{:<18}{:>14.2f}{:>12.2f}{:>12.0f}  {}", std::exchange(label, ""),
                           1e3 * node.compute_seconds, 1e3 * node.wait_seconds, node.sent_bytes,
                           plan.resources[i].name));
  }
}

struct Verdict {
  const char* kind;
  std::string text;
};

Verdict explain(const Bottleneck& found, const Plan& plan) {
  const std::string& name = plan.resources[index_of(found.node)].name;
  const double percent = 100 * found.share;
  if (found.kind == Bottleneck::Kind::links) {
    return {"links", fmt::format("the links, where {:.0f}% of the time goes. Try a faster network, "
                                 "fewer nodes or another --split.",
                                 percent)};
  }
  if (found.kind == Bottleneck::Kind::slow_node) {
    return {"slow_node", fmt::format("{}, for which others wait {:.0f}% of the time. Give it less "
                                     "with --shares.",
                                     name, percent)};
  }
  return {"computing", fmt::format("computing, which takes {:.0f}% of the time, most of all on {}.",
                                   percent, name)};
}

Json show_means(const char* phase, const PerToken& cost, const Plan& plan) {
  if (cost.tokens == 0) return nullptr;
  print_cost(fmt::format("{}, mean", phase), cost, plan);
  const Bottleneck found = find_bottleneck(cost, plan.cut);
  const Verdict verdict = explain(found, plan);
  print_note(fmt::format("{} bottleneck: {}", phase, verdict.text));
  Json means = cost_json(cost, plan);
  means["bottleneck"] = {{"kind", verdict.kind},
                         {"node", plan.resources[index_of(found.node)].name},
                         {"share", found.share}};
  return means;
}

}  // namespace

Json show_stats(const StepHistory& history, const Plan& plan) {
  print_note(fmt::format("{:<18}{:>14}{:>12}{:>12}  node", "for each token", "computing, ms",
                         "waiting, ms", "bytes sent"));
  std::vector<size_t> prompt;
  std::vector<size_t> decoding;
  Json stats = {{"steps", Json::array()}};
  for (size_t step = 0; step < history.steps.size(); ++step) {
    if (!history.steps[step].decodes()) {
      prompt.push_back(step);
      continue;
    }
    decoding.push_back(step);
    const PerToken cost = per_token(history, {&step, 1});
    const std::string several = cost.tokens > 1 ? fmt::format(" (of {})", cost.tokens) : "";
    print_cost(fmt::format("step {}{}", decoding.size(), several), cost, plan);
    stats["steps"].push_back(cost_json(cost, plan));
  }
  stats["prompt"] = show_means("prompt", per_token(history, prompt), plan);
  stats["decode"] = show_means("decoding", per_token(history, decoding), plan);
  return stats;
}

}  // namespace caravan
