#pragma once

#include "base/json.h"
#include "cli/flags/job_flags.h"
#include "engine/engine.h"
#include "os/stopwatch.h"

namespace caravan {

/// What every command that runs a model goes through: start the nodes and open the model, then
/// plan, then load. A command reads its own input in between, so that mistakes show before the long
/// part.
class Job {
 public:
  explicit Job(const JobOptions& options);

  const Checkpoint& checkpoint() const { return checkpoint_; }
  EngineOptions& engine_options() { return options_.engine; }

  Engine& plan();
  /// Says what each node will hold, and loads it. Returns the seconds since the job began.
  double load();
  /// Adds `split`, `context`, `recoveries` and `nodes` to a result; with `--stats` or
  /// `--profile`, also shows and adds that.
  /// Returns the nodes' own reports.
  std::vector<NodeReport> report(Json& result);

 private:
  JobOptions options_;
  Stopwatch watch_;
  std::unique_ptr<Cluster> cluster_;
  Checkpoint checkpoint_;
  std::optional<Engine> engine_;
};

}  // namespace caravan
