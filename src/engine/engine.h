#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "comm/cluster.h"
#include "engine/loader.h"
#include "engine/options.h"
#include "engine/stepper.h"
#include "sched/scheduler.h"

namespace caravan {

/// A job gives up after so many losses with no output between them.
inline constexpr uint32_t max_losses_without_progress = 72;

/// The model gave values that are not finite. That harms no other sequence.
class UnsoundOutput : public Error {
 public:
  UnsoundOutput(const Checkpoint& checkpoint, uint32_t position);
};

/// A node's GPU refused memory that it had reported as free. The node stays, and gets less.
class MemoryRefused : public Error {
 public:
  MemoryRefused(const std::string& node, const std::string& reason)
      : Error(ErrorKind::does_not_fit, fmt::format("node {}: {}", node, reason), node) {}
};

/// How a recovery goes. Any may be empty. They are called on the Engine's thread, and must not call
/// it back, but for its `plan`.
struct RecoveryListener {
  std::function<void(const Error& loss)> on_loss;
  /// The rest cannot hold the model, so the Engine waits for a node to come back.
  std::function<void(const Error& refusal, std::chrono::milliseconds at_most)> on_waiting;
  LoadProgress on_loading;
  /// The new plan is loaded. Steps compute the caches again from here on.
  std::function<void()> on_recovered;
  std::function<void(uint64_t tokens_done, uint64_t total)> on_recomputing;
};

/// The coordinator: plans a model onto the nodes of a cluster, loads it, and runs Steps. One node
/// is a cluster of one. Where the cluster allows it, a lost node costs a pause and changes no
/// output. Use it from one thread. After a call has thrown, only destroy it or call `recover`.
class Engine {
 public:
  /// Plans, and reads no weights. The checkpoint and the cluster must outlive it.
  Engine(const Checkpoint& checkpoint, Cluster& cluster, const EngineOptions& options,
         RecoveryListener listener = {});
  /// On nodes that are linked once and for all.
  Engine(const Checkpoint& checkpoint, Transport& transport, const EngineOptions& options);

  /// A recovery changes all of it but its Program and Capacity, which loses only swap
  /// space that has failed.
  const Plan& plan() const { return plan_; }
  const std::vector<NodeResources>& resources() const { return plan_.resources; }
  const Checkpoint& checkpoint() const { return checkpoint_; }
  uint32_t context() const { return plan_.capacity.context; }
  uint32_t recoveries() const { return recoveries_; }
  RecoveryListener& recovery_listener() { return listener_; }

  /// Once, before anything below.
  void load(const LoadProgress& progress);

  Scheduler& scheduler() { return scheduler_; }

  /// The values are finite, and last until the callback returns. It may use the scheduler.
  using OnOutput = FunctionRef<void(OutputOwner owner, const StepOutput& output)>;
  /// Starts as many of the scheduler's Steps as the plan can use, and finishes the oldest; false if
  /// there was none. Each output comes exactly once. Allocates nothing unless a node is lost.
  bool advance(OnOutput on_output);
  /// The same, but an UnsoundOutput is handed over, not thrown, so the other sequences can go on.
  using OnUnsound = FunctionRef<void(OutputOwner owner, const UnsoundOutput& error)>;
  bool advance(OnOutput on_output, OnUnsound on_unsound);

  /// The same, for sequences that want whole rows.
  using OnLogits = FunctionRef<void(OutputOwner owner, std::span<const float> logits)>;
  bool step(OnLogits on_logits);

  /// For when `advance` has returned false: recovers if a node was lost meanwhile, and takes back
  /// one that has returned. Otherwise it does not block.
  void tend();
  /// After a call has thrown `ErrorKind::node_lost`: tries once more, and throws as that call did
  /// if the model still has no home. Open sequences go on if it returns.
  void recover();
  bool can_recover() const { return cluster_.outlives_nodes() && cluster_.nodes_may_return(); }

  /// One for each node of the plan; only after `advance` has returned false.
  std::vector<NodeReport> reports();
  /// Of the latest Steps since the last recovery; only then, too.
  StepHistory history();
  /// The coordinator's, at any time after `load`. A recovery replaces it.
  const Node& own_node() const { return *node_; }
  /// Of the coordinator's own device.
  DeviceLimits measure_limits() { return node_->backend().measure_limits(); }

 private:
  Plan first_plan();
  void load_plan(const LoadProgress& progress);
  void hear_gpus();
  void survive(const Error& loss);
  void replan_and_load();
  void show_recomputing();
  /// Throws it again unless the job may go on.
  void note_loss(const Error& loss);
  void retry(FunctionRef<void()> attempt, std::chrono::milliseconds patience);
  void wait_for_return(const Error& refusal, std::chrono::milliseconds& patience);

  template <class Work>
  auto despite_losses(const Work& work) {
    while (true) {
      try {
        return work();
      } catch (const Error& error) {
        survive(error);
      }
    }
  }

  const Checkpoint& checkpoint_;
  std::optional<FixedCluster> fixed_cluster_;
  Cluster& cluster_;
  EngineOptions options_;
  RecoveryListener listener_;
  Transport* transport_ = nullptr;
  uint32_t recoveries_ = 0;
  uint32_t losses_without_progress_ = 0;
  std::optional<Error> last_loss_;
  uint64_t to_recompute_ = 0;
  bool has_loaded_ = false;
  // The first plan is made, and may meet a loss, before the members below it exist.
  Plan plan_;
  Scheduler scheduler_;
  WeightLoader loader_{checkpoint_, options_.node.cache_folder};
  std::optional<Node> node_;
  std::optional<Stepper> stepper_;
};

}  // namespace caravan
