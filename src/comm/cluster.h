#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "comm/transport.h"

// Each plan of a job has a Transport of its own, so nothing that was sent under one plan can arrive
// under the next.

namespace caravan {

inline constexpr std::chrono::seconds default_peer_timeout{4};

/// The nodes that a coordinator may use. The job ends with this object, and they are free again.
class Cluster {
 public:
  virtual ~Cluster() = default;

  /// Ends the last Transport on every node, and links those that can be reached now, in their
  /// original order with this process first. The first call fails, naming the node, unless all can.
  /// A later one leaves out the lost, tries again any that may be back, and drops one end of a
  /// broken link; it throws `ErrorKind::node_lost` only if calling it again may go better.
  virtual Transport& connect() = 0;

  /// Whether `connect` may be called again after a loss.
  virtual bool outlives_nodes() const = 0;
  /// Whether a node that was lost can ever come back.
  virtual bool nodes_may_return() const { return false; }
  /// Whether one has, so that `connect` would link it. It does not block.
  virtual bool node_returned() { return false; }
  /// Lets time pass, on the cluster's clock.
  virtual void pause(std::chrono::milliseconds time);
};

/// A worker's side of a Cluster.
class Membership {
 public:
  virtual ~Membership() = default;

  /// Ends the last Transport, and waits for the coordinator's next `connect`. Null once the job is
  /// over or the coordinator is lost.
  virtual Transport* next() = 0;
  /// After that: whether nothing else waits for this node. It does not block.
  virtual bool has_spare_time() const { return false; }
};

/// The life of one worker in one job. It may throw.
using ServeJob = std::function<void(Membership&)>;

/// Nodes that are linked once and for all.
class FixedCluster final : public Cluster {
 public:
  explicit FixedCluster(Transport& transport) : transport_(transport) {}

  Transport& connect() override { return transport_; }
  bool outlives_nodes() const override { return false; }

 private:
  Transport& transport_;
};

}  // namespace caravan
