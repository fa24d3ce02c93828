#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "comm/tcp/endpoint.h"
#include "comm/tcp/key.h"

namespace caravan {

/// `wrong_key` includes a key on one side only, and `unreachable` another program on that port.
enum class WorkerState { free, busy, wrong_key, other_version, unreachable };

struct WorkerStatus {
  WorkerState state = WorkerState::unreachable;
  std::string version;  ///< Caravan's, as in "0.1.0"; empty if it has not said.
  /// Unless it is free: the cause and the cure, in sentences that name the worker.
  std::string problem;
};

/// Asks a worker how it is, without taking it or disturbing its job.
WorkerStatus probe_worker(const Endpoint& worker, const Key& key,
                          std::chrono::milliseconds timeout);

/// The same for several at once.
std::vector<WorkerStatus> probe_workers(const std::vector<Endpoint>& workers, const Key& key,
                                        std::chrono::milliseconds timeout);

}  // namespace caravan
