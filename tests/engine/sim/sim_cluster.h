#pragma once

#include <memory>
#include <set>
#include <thread>

#include "base/error.h"
#include "comm/cluster.h"
#include "engine/sim/turns.h"
#include "engine/sim/wire.h"
#include "node/options.h"

namespace caravan::sim {

struct Fault {
  enum class Kind {
    kill,    ///< The coordinator hears of it at once.
    freeze,  ///< It hears only once nothing else can move.
    cut,     ///< The same, and the node loses only its links to other workers.
  };
  uint64_t operation;  ///< It strikes at this write, counted over all nodes.
  uint32_t node;
  Kind kind = Kind::kill;
  std::optional<std::chrono::milliseconds> returns_after;
};

struct Scenario {
  uint64_t seed = 0;
  std::vector<NodeOptions> nodes;  ///< The coordinator's first.
  std::vector<Fault> faults;
  size_t wire_capacity = 1 << 16;
};

/// Real workers, on threads that take turns, with a fake network and clock. A seed gives the same
/// run every time. Where all nodes wait for each other, the coordinator gets an internal error.
class SimCluster final : public Cluster {
 public:
  explicit SimCluster(Scenario scenario);
  ~SimCluster() override;

  Transport& connect() override;
  bool outlives_nodes() const override { return true; }
  bool nodes_may_return() const override { return true; }
  bool node_returned() override;
  void pause(std::chrono::milliseconds time) override { now_ += time; }

  uint64_t operations() const { return operations_; }
  /// The names of the nodes that a fault has struck.
  const std::set<std::string>& struck() const { return struck_; }
  /// What workers threw, lost peers aside.
  const std::vector<std::string>& failures() const { return failures_; }

 private:
  class Port;
  class Member;
  /// Unwinds a worker whose machine has died.
  struct Death {};

  struct Host {
    std::unique_ptr<Port> port;  ///< Of the current plan.
    bool invited = false;        ///< To a plan that it has yet to join.
    bool linked = false;
    bool dying = false;
    bool ended = false;
    std::optional<Fault> fault;
    std::chrono::milliseconds returns_at{};
    std::thread thread;
  };

  void live(uint32_t host);
  void count_operation();
  bool is_back(const Host& host) const;
  bool cut_between(uint32_t from, uint32_t to) const;
  Wire& wire(uint32_t from, uint32_t to) { return wires_[from * hosts_.size() + to]; }
  void pass_turn(uint32_t self);
  void wait_a_turn(uint32_t self);
  void throw_if_lost(bool also_silent) const;
  void end_plan();

  Scenario scenario_;
  Dice dice_;
  Turns turns_;
  std::vector<Host> hosts_;
  std::vector<uint32_t> members_;
  std::vector<Wire> wires_;
  uint64_t operations_ = 0;
  uint64_t idle_turns_ = 0;
  std::chrono::milliseconds now_{};
  bool over_ = false;
  std::set<std::string> struck_;
  std::vector<std::string> failures_;
};

}  // namespace caravan::sim
