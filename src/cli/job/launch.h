#pragma once

#include <chrono>
#include <memory>

#include "cli/flags/flags.h"
#include "cli/flags/worker_flags.h"
#include "cli/job/device_choice.h"
#include "comm/cluster.h"
#include "node/options.h"

namespace caravan {

/// Where a job's other nodes come from.
struct LaunchOptions {
  uint32_t local_nodes = 1;
  DeviceChoice devices;
  std::vector<uint32_t> gpus;  ///< Empty, or the device of each local node but this process.
  WorkerChoice workers;
  std::chrono::milliseconds peer_timeout = default_peer_timeout;
};

void add_launch_flags(Flags& flags, LaunchOptions& launch);
void add_peer_timeout_flag(Flags& flags, std::chrono::milliseconds& timeout);

/// Call it before starting threads or opening a model: it may fork.
std::unique_ptr<Cluster> launch_cluster(const LaunchOptions& launch, const NodeOptions& node);

}  // namespace caravan
