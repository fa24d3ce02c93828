#include "cli/job.h"

#include <nlohmann/json.hpp>

#include "cli/model_flags.h"
#include "cli/profile.h"
#include "cli/recovery_notes.h"
#include "cli/stats.h"
#include "cli/terminal.h"
#include "model/model.h"

namespace caravan {
namespace {

void print_plan(const Engine& engine, const EngineOptions& options) {
  const Checkpoint& model = engine.checkpoint();
  const Plan& plan = engine.plan();
  const bool shortened = !options.context && engine.context() < default_context(model.spec);
  print_note(fmt::format("{}: {}, {} layers, context {}{}", model.source, model.spec.family,
                         model.spec.layer_count, engine.context(),
                         shortened ? " (the most that fits)" : ""));
  if (engine.context() > model.spec.trained_context) {
    print_note(fmt::format(
        "note: the model was trained on {} positions, and may write nonsense beyond them.",
        model.spec.trained_context));
  }
  for (size_t i = 0; i < plan.nodes.size(); ++i) {
    const NodeResources& node = engine.resources()[i];
    const std::string share =
        plan.cut.works(rank_at(i))
            ? fmt::format("{} of weights, {} of cache", to_string(plan.nodes[i].weights),
                          to_string(plan.nodes[i].cache))
            : "idle, with no weights";
    print_note(fmt::format("  {}  cpu ({}, {} thread{})  {}", node.name, node.isa, node.threads,
                           node.threads == 1 ? "" : "s", share));
  }
}

}  // namespace

Job::Job(const JobOptions& options)
    : options_(options),
      cluster_(launch_cluster(options.launch, options.engine.node)),
      checkpoint_(open_model_with_notes(options.model)) {}

Engine& Job::plan() {
  return engine_.emplace(checkpoint_, *cluster_, options_.engine, recovery_notes());
}

double Job::load() {
  print_plan(*engine_, options_.engine);
  ProgressBar bar;
  engine_->load([&](Bytes done, Bytes total) { bar.show("loading", done, total); });
  return watch_.seconds();
}

void Job::report(Json& result) {
  const std::vector<NodeReport> reports = engine_->reports();
  result["split"] = "tensor";
  result["context"] = engine_->context();
  result["recoveries"] = engine_->recoveries();
  for (size_t i = 0; i < reports.size(); ++i) {
    const NodeResources& resources = engine_->resources()[i];
    const NodePlan& plan = engine_->plan().nodes[i];
    result["nodes"].push_back({{"name", resources.name},
                               {"device", "cpu"},
                               {"isa", resources.isa},
                               {"threads", resources.threads},
                               {"idle", !engine_->plan().cut.works(rank_at(i))},
                               {"budget_bytes", plan.budget.count},
                               {"planned_bytes", plan.planned.count},
                               {"weight_bytes", plan.weights.count},
                               {"kv_bytes", plan.cache.count},
                               {"peak_bytes", reports[i].peak.count},
                               {"loaded_bytes", reports[i].loaded.count},
                               {"sent_bytes", reports[i].sent.count},
                               {"compute_s", reports[i].compute_seconds},
                               {"wait_s", reports[i].wait_seconds}});
  }
  if (options_.stats) result["stats"] = show_stats(engine_->history(), engine_->plan());
  if (options_.profile)
    result["profile"] = show_profile(reports[0].profile, engine_->measure_limits());
}

}  // namespace caravan
