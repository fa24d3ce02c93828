#pragma once

#include <atomic>
#include <functional>

#include "comm/cluster.h"
#include "comm/tcp/endpoint.h"
#include "comm/tcp/key.h"
#include "os/descriptor.h"

namespace caravan {

/// Whether a worker on this host could be reached from this machine only.
bool names_loopback(const std::string& host);

/// A node that listens for coordinators, and serves one job after another.
class StandingWorker {
 public:
  /// Hears a line for each job and each refusal, on either of two threads.
  using Log = std::function<void(const std::string&)>;

  /// Takes the port, or any free one for 0, and starts no thread. An empty host means every address
  /// of IPv4 and IPv6.
  StandingWorker(const Endpoint& endpoint, Key key);

  /// Numeric.
  const Endpoint& address() const { return address_; }
  bool on_loopback_only() const;

  /// Calls `serve` for each job. What that throws goes to the coordinator, and ends only the job.
  /// Returns after an interrupt or a `stop`.
  void run(const ServeJob& serve, const Log& log);
  /// From any thread. It takes effect between jobs.
  void stop() { stopped_ = true; }

 private:
  Key key_;
  Descriptor listener_;
  Endpoint address_;
  std::atomic<bool> stopped_ = false;
};

}  // namespace caravan
