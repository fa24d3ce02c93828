#include "cli/reports/plan_report.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/utf8.h"
#include "cli/terminal.h"
#include "model/model.h"

namespace caravan {
namespace {

std::string headline(const Checkpoint& model, const Plan& plan, const EngineOptions& options) {
  const Capacity& capacity = plan.capacity;
  const bool shortened = !options.context && capacity.context < default_context(model.spec);
  std::string line = fmt::format("{}: {}, {} layers, context {}{}", model.source, model.spec.family,
                                 model.spec.layer_count, capacity.context,
                                 shortened ? " (the most that fits)" : "");
  if (capacity.step_tokens < std::min(options.step_tokens, capacity.context)) {
    line += fmt::format(", steps of {} tokens", capacity.step_tokens);
  }
  if (plan.cut.working.size() > 1) line += fmt::format(", {} split", name_of(plan.split()));
  return line;
}

const Stage* stage_of_node(const Plan& plan, size_t node) {
  const uint32_t stage = plan.cut.stage_of[node];
  return stage == Cut::no_stage ? nullptr : &plan.cut.stages[stage];
}

std::string layers_text(const Stage& stage) {
  if (stage.layers.empty()) return "output";
  if (stage.layers.size() == 1) return std::to_string(stage.layers.begin);
  return fmt::format("{}-{}", stage.layers.begin, stage.layers.end - 1);
}

std::string share_text(const Plan& plan, size_t index) {
  const NodePlan& node = plan.nodes[index];
  const Stage* stage = stage_of_node(plan, index);
  if (stage == nullptr) return "idle, with no weights: " + node.left_out;
  std::string text =
      fmt::format("{} of weights, {} of cache", to_string(node.weights), to_string(node.cache));
  if (node.streamed.count > 0) text += fmt::format(", {} from disk", to_string(node.streamed));
  if (plan.cut.stages.size() == 1) return text;
  return fmt::format("{}, {} {}", text, stage->layers.empty() ? "the" : "layers",
                     layers_text(*stage));
}

std::string limit_text(const Plan& plan) {
  const Prediction& prediction = plan.prediction;
  const std::string waiting =
      fmt::format("{:.0f}% of a token's time is waiting", 100 * prediction.waiting);
  const std::string& slowest = plan.resources[index_of(prediction.slowest)].name;
  switch (prediction.limit) {
    case Limit::link_latency: return "the links' latency; " + waiting;
    case Limit::link_rate: return "the links' rate; " + waiting;
    case Limit::disk: return "the disk of " + slowest;
    case Limit::computing: break;
  }
  return fmt::format("reading and multiplying weights, longest on {}{}", slowest,
                     plan.nodes.size() > 1 ? "; " + waiting : "");
}

std::string rate_text(double tokens_per_s) {
  return fmt::format("{:.{}f}", tokens_per_s, tokens_per_s < 10 ? 2 : tokens_per_s < 100 ? 1 : 0);
}

using TableRow = std::vector<std::string>;

TableRow node_row(const Plan& plan, size_t index) {
  const NodePlan& node = plan.nodes[index];
  const Stage* stage = stage_of_node(plan, index);
  const auto size = [](uint64_t bytes) { return bytes == 0 ? "-" : to_string(Bytes{bytes}); };
  const uint64_t other = node.planned.count - (node.weights + node.cache + node.scratch).count;
  return {plan.resources[index].name,
          stage == nullptr ? "-" : layers_text(*stage),
          size(node.weights.count),
          size(node.cache.count),
          size(node.scratch.count),
          size(other),
          size(node.budget.count),
          node.planned <= node.budget ? size(node.budget.count - node.planned.count)
                                      : "-" + size(node.planned.count - node.budget.count),
          fmt::format("{:.1f} GB/s", plan.resources[index].speed.read_bytes_per_s / 1e9)};
}

std::string aligned_rows(std::span<const TableRow> rows) {
  std::vector<size_t> widths(rows[0].size());
  for (const TableRow& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const TableRow& row : rows) {
    text += fmt::format("{:<{}}", row[0], widths[0]);
    for (size_t i = 1; i < row.size(); ++i) text += fmt::format("  {:>{}}", row[i], widths[i]);
    text += '\n';
  }
  return text;
}

}  // namespace

void print_plan(const Checkpoint& model, const Plan& plan, const EngineOptions& options) {
  const std::string speed =
      fmt::format(", about {} tokens/s", rate_text(plan.prediction.tokens_per_s));
  print_note(headline(model, plan, options) + (plan.prediction.measured ? speed : ""));
  if (plan.capacity.context > model.spec.trained_context) {
    print_note(fmt::format(
        "note: the model was trained on {} positions, and may write nonsense beyond them.",
        model.spec.trained_context));
  }
  for (size_t i = 0; i < plan.nodes.size(); ++i) {
    if (!plan.shows(i)) continue;
    const NodeResources& node = plan.resources[i];
    const std::string threads =
        fmt::format(", {} thread{}", node.threads, node.threads == 1 ? "" : "s");
    print_note(fmt::format("  {}  {} ({}{})  {}", node.name, printable(node.device),
                           printable(node.isa), node.gpu ? "" : threads, share_text(plan, i)));
    if (!node.throttling.empty()) {
      print_note(fmt::format("note: {} is throttled: {}.", node.name, printable(node.throttling)));
    }
  }
  if (!plan.note.empty()) print_note("note: " + plan.note);
}

std::string plan_table(const Checkpoint& model, const Plan& plan, const EngineOptions& options) {
  std::vector<TableRow> rows{
      {"node", "layers", "weights", "cache", "scratch", "process", "budget", "room left", "reads"}};
  std::string notes;
  for (size_t i = 0; i < plan.nodes.size(); ++i) {
    if (!plan.shows(i)) continue;
    rows.push_back(node_row(plan, i));
    if (plan.nodes[i].left_out.empty()) continue;
    notes += fmt::format("{} is left out: {}.\n", plan.resources[i].name, plan.nodes[i].left_out);
  }
  if (!plan.note.empty()) notes += fmt::format("Note: {}\n", plan.note);
  const Prediction& speed = plan.prediction;
  if (speed.measured) {
    notes += fmt::format("Expected: {} tokens/s decoding, {} for a prompt",
                         rate_text(speed.tokens_per_s), rate_text(speed.prompt_tokens_per_s));
    if (plan.capacity.sequences > 1) {
      notes += fmt::format(", {} for {} sequences together", rate_text(speed.all_tokens_per_s),
                           plan.capacity.sequences);
    }
    notes += fmt::format(".\nLimited by {}.\n", limit_text(plan));
  }
  return fmt::format("{}\n\n{}\n{}", headline(model, plan, options), aligned_rows(rows), notes);
}

void add_plan_fields(const Plan& plan, Json& result) {
  const Prediction& speed = plan.prediction;
  result["split"] = name_of(plan.split());
  result["context"] = plan.capacity.context;
  result["step_tokens"] = plan.capacity.step_tokens;
  result["predicted_tokens_per_s"] = speed.measured ? Json(speed.all_tokens_per_s) : Json();
  result["predicted_prompt_tokens_per_s"] =
      speed.measured ? Json(speed.prompt_tokens_per_s) : Json();
  Json& nodes = result["nodes"] = Json::array();
  for (size_t i = 0; i < plan.nodes.size(); ++i) {
    if (!plan.shows(i)) continue;
    const NodeResources& resources = plan.resources[i];
    const NodePlan& node = plan.nodes[i];
    const Stage* stage = stage_of_node(plan, i);
    const Range layers = stage == nullptr ? Range() : stage->layers;
    nodes.push_back({{"name", resources.name},
                     {"device", resources.device},
                     {"isa", resources.isa},
                     {"threads", resources.threads},
                     {"idle", stage == nullptr},
                     {"first_layer", layers.begin},
                     {"layers", layers.size()},
                     {"budget_bytes", node.budget.count},
                     {"planned_bytes", node.planned.count},
                     {"weight_bytes", node.weights.count},
                     {"streamed_bytes", node.streamed.count},
                     {"kv_bytes", node.cache.count},
                     {"scratch_bytes", node.scratch.count}});
    if (!node.left_out.empty()) nodes.back()["left_out"] = node.left_out;
    if (resources.speed.known()) {
      nodes.back().update({{"read_bytes_per_s", resources.speed.read_bytes_per_s},
                           {"int8_products_per_s", resources.speed.int8_products_per_s},
                           {"time_share", resources.speed.time_share}});
    }
    if (resources.link.known()) {
      nodes.back().update({{"link_latency_s", resources.link.latency_s},
                           {"link_bytes_per_s", resources.link.bytes_per_s}});
    }
  }
}

void add_refusal_fields(const Refusal& refusal, Json& result) {
  result["fits"] = false;
  add_plan_fields(refusal.details().attempt, result);
  result["predicted_tokens_per_s"] = result["predicted_prompt_tokens_per_s"] = 0.0;
  result["suggestions"] = refusal.details().suggestions;
}

}  // namespace caravan
