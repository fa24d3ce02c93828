#include "cli/job/job.h"

#include <nlohmann/json.hpp>

#include "cli/flags/model_flags.h"
#include "cli/reports/plan_report.h"
#include "cli/reports/profile.h"
#include "cli/reports/recovery_notes.h"
#include "cli/reports/stats.h"
#include "cli/terminal.h"

namespace caravan {

Job::Job(const JobOptions& options)
    : options_(options),
      cluster_(launch_cluster(options.launch, options.engine.node)),
      checkpoint_(open_model_with_notes(options.model)) {}

Engine& Job::plan() {
  return engine_.emplace(checkpoint_, *cluster_, options_.engine, recovery_notes());
}

double Job::load() {
  print_plan(checkpoint_, engine_->plan(), options_.engine);
  const uint32_t earlier = engine_->recoveries();
  ProgressBar bar;
  engine_->load([&](Bytes done, Bytes total) { bar.show("loading", done, total); });
  if (engine_->recoveries() > earlier) print_plan(checkpoint_, engine_->plan(), options_.engine);
  return watch_.seconds();
}

std::vector<NodeReport> Job::report(Json& result) {
  std::vector<NodeReport> reports = engine_->reports();
  const Plan& plan = engine_->plan();
  add_plan_fields(plan, result);
  result["recoveries"] = engine_->recoveries();
  for (size_t i = 0, shown = 0; i < reports.size(); ++i) {
    if (!plan.shows(i)) continue;
    result["nodes"][shown++].update({{"peak_bytes", reports[i].peak.count},
                                     {"loaded_bytes", reports[i].loaded.count},
                                     {"sent_bytes", reports[i].sent.count},
                                     {"compute_s", reports[i].compute_seconds},
                                     {"wait_s", reports[i].wait_seconds}});
  }
  if (options_.stats) result["stats"] = show_stats(engine_->history(), engine_->plan());
  if (options_.profile && plan.shows(0)) {
    result["profile"] = show_profile(reports[0].profile, engine_->measure_limits());
  } else if (options_.profile) {
    const uint32_t first = index_of(plan.cut.working[0]);
    const NodeSpeed& speed = plan.resources[first].speed;
    result["profile"] = show_profile(
        reports[first].profile,
        {speed.read_bytes_per_s, speed.int8_products_per_s, speed.float_products_per_s});
  }
  return reports;
}

}  // namespace caravan
