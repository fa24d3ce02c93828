#include "server/status.h"

#include <nlohmann/json.hpp>

namespace caravan {
namespace {

const char* state_name(ServiceStatus::State state) {
  switch (state) {
    case ServiceStatus::State::loading: return "loading";
    case ServiceStatus::State::ready: return "ok";
    case ServiceStatus::State::recovering: return "recovering";
    case ServiceStatus::State::unavailable: return "unavailable";
    case ServiceStatus::State::stopped: break;
  }
  return "stopping";
}

Json health_of(const ServiceStatus& status) {
  return {{"status", state_name(status.state)},
          {"lost_nodes", status.lost_nodes},
          {"problem", status.problem.empty() ? Json() : Json(status.problem)}};
}

Json if_measured(double figure) { return figure > 0 ? Json(figure) : Json(); }

/// The first, and one past the last; null for a node that does not work.
Json layers_json(const Cut& cut, size_t node) {
  if (cut.stage_of[node] == Cut::no_stage) return {};
  const Range layers = cut.stages[cut.stage_of[node]].layers;
  return Json::array({layers.begin, layers.end});
}

Json cluster_nodes(const ServiceStatus& status) {
  const Plan& plan = *status.plan;
  Bytes weights;
  for (const NodePlan& node : plan.nodes) weights += node.weights;
  Json nodes = Json::array();
  for (size_t i = 0; i < plan.nodes.size(); ++i) {
    if (!plan.shows(i)) continue;
    const NodeResources& resources = plan.resources[i];
    const NodePlan& planned = plan.nodes[i];
    const NodeReport report = i < status.reports.size() ? status.reports[i] : NodeReport();
    nodes.push_back({{"name", resources.name},
                     {"host", resources.host},
                     {"device", resources.device},
                     {"isa", resources.isa},
                     {"layers", layers_json(plan.cut, i)},
                     {"left_out", planned.left_out.empty() ? Json() : Json(planned.left_out)},
                     {"threads", resources.threads},
                     {"share", static_cast<double>(planned.weights.count) /
                                   static_cast<double>(std::max<uint64_t>(weights.count, 1))},
                     {"budget_bytes", planned.budget.count},
                     {"planned_bytes", planned.planned.count},
                     {"weight_bytes", planned.weights.count},
                     {"kv_bytes", planned.cache.count},
                     {"peak_bytes", report.peak.count},
                     {"sent_bytes", report.sent.count},
                     {"compute_s", report.compute_seconds},
                     {"wait_s", report.wait_seconds},
                     {"read_bytes_per_s", if_measured(resources.speed.read_bytes_per_s)},
                     {"products_per_s", if_measured(resources.speed.int8_products_per_s)},
                     {"link",
                      {{"latency_s", if_measured(resources.link.latency_s)},
                       {"bytes_per_s", if_measured(resources.link.bytes_per_s)}}}});
  }
  return nodes;
}

}  // namespace

bool takes_requests(const ServiceStatus& status) {
  return status.state == ServiceStatus::State::ready ||
         status.state == ServiceStatus::State::recovering;
}

std::string health_json(const ServiceStatus& status, bool details) {
  return to_json_text(details ? health_of(status) : Json{{"status", state_name(status.state)}});
}

std::string cluster_json(const ServiceStatus& status, const std::string& model_name) {
  const ServiceCounters& total = status.counters;
  const Prediction& prediction = status.plan->prediction;
  Json cluster = health_of(status);
  cluster.update(
      {{"model", model_name},
       {"split", name_of(status.plan->split())},
       {"predicted_tokens_per_s", prediction.measured ? Json(prediction.tokens_per_s) : Json()},
       {"context", status.plan->capacity.context},
       {"sequences", status.plan->capacity.sequences},
       {"running", status.running},
       {"waiting", status.waiting},
       {"pages", status.pages},
       {"pages_in_use", status.pages_in_use},
       {"pages_cached", status.pages_cached},
       {"prompt_tokens", total.prompt_tokens},
       {"generated_tokens", total.generated_tokens},
       {"busy_s", total.busy_seconds},
       {"steps", total.steps},
       {"preemptions", total.preemptions},
       {"swaps", total.swaps},
       {"recoveries", total.recoveries},
       {"nodes", cluster_nodes(status)}});
  return to_json_text(cluster);
}

}  // namespace caravan
