#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/flags/job_flags.h"
#include "cli/job/speculation.h"
#include "server/server.h"

namespace caravan {

struct ServeOptions {
  JobOptions job;
  ServerOptions server;
  ServiceOptions service;
  SpeculationOptions speculation;

  std::vector<std::string> names;
  std::optional<std::string> template_file;
  GenerationRequest defaults;
  bool seed_is_fixed = false;
  Pooling pooling = Pooling::mean;
};

void add_serve_flags(Flags& flags, ServeOptions& serve);

}  // namespace caravan
