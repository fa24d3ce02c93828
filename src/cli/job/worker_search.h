#pragma once

#include <chrono>

#include "cli/flags/worker_flags.h"
#include "comm/tcp/probe.h"

namespace caravan {

struct FoundWorker {
  Endpoint endpoint;
  WorkerStatus status;
  bool on_this_host = false;
};

/// The workers of `--workers auto` that are not also listed, each at an address that answers if any
/// does, and how they are.
std::vector<FoundWorker> search_workers(const WorkerChoice& choice, const Key& key,
                                        std::chrono::milliseconds timeout);

/// For a job: those listed, then those found that it can use. A note says why any other is left
/// out. Fails if there are none.
std::vector<Endpoint> list_workers(const WorkerChoice& choice, const Key& key,
                                   std::chrono::milliseconds timeout);

[[noreturn]] void fail_to_find_workers();

}  // namespace caravan
