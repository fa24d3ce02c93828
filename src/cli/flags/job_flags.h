#pragma once

#include "cli/flags/flags.h"
#include "cli/job/launch.h"
#include "engine/limits.h"
#include "engine/open_model.h"
#include "engine/options.h"

namespace caravan {

/// What every command that runs a model takes.
struct JobOptions {
  ModelRequest model;
  EngineOptions engine;
  LaunchOptions launch;
  bool profile = false;
  bool stats = false;
};

void add_job_flags(Flags& flags, JobOptions& job);

/// Leaves 0 unless a number is given.
void add_threads_flag(Flags& flags, uint32_t& threads);
void add_isa_flag(Flags& flags, NodeOptions& node);

}  // namespace caravan
