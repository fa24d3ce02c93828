#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/function_ref.h"
#include "engine/embedder.h"
#include "engine/loader.h"
#include "node/node.h"
#include "sched/scheduler.h"

namespace caravan {

struct EngineOptions {
  NodeOptions node;  ///< The coordinator's own.
  std::vector<double> shares;
  std::optional<Bytes> memory;  ///< For this machine's nodes together; by default what is usable.

  std::optional<uint32_t> context;
  uint32_t sequences = 1;
  uint32_t step_tokens = 256;
  uint32_t step_outputs = 1;
  CacheType cache_type = CacheType::f16;
  bool quantize_activations = true;
};

/// The coordinator: plans a model onto the nodes of a transport, loads it, and runs Steps. One node
/// is a cluster of one. Use it from one thread. After a call has thrown, only destroy it.
class Engine {
 public:
  /// Plans, and reads no weights. The checkpoint and the transport must outlive it.
  Engine(const Checkpoint& checkpoint, Transport& transport, const EngineOptions& options);

  const Plan& plan() const { return plan_; }
  const std::vector<NodeResources>& resources() const { return resources_; }
  const Checkpoint& checkpoint() const { return checkpoint_; }
  uint32_t context() const { return plan_.capacity.context; }

  /// Once, before anything below.
  void load(const LoadProgress& progress);

  Scheduler& scheduler() { return scheduler_; }

  /// The logits are finite, and last until the callback returns. It may append to sequences.
  using OnLogits = FunctionRef<void(OutputOwner owner, std::span<const float> logits)>;

  /// Runs the scheduler's next Step on all nodes; false if nothing waited. Allocates nothing.
  bool step(OnLogits on_logits);

  /// One for each node.
  std::vector<NodeReport> reports();
  /// Of the coordinator's own device.
  DeviceLimits measure_limits() { return node_->backend().measure_limits(); }

 private:
  Plan plan_job(const EngineOptions& options);
  void start_step(const Step& step);
  std::span<const float> gather_logits(uint32_t output);

  const Checkpoint& checkpoint_;
  Transport& transport_;
  Messenger messenger_;
  NodeOptions node_options_;
  std::vector<NodeResources> resources_;
  Plan plan_;
  Scheduler scheduler_;
  Embedder embedder_;
  std::vector<float> logits_;
  std::optional<Node> node_;
};

}  // namespace caravan
