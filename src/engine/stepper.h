#pragma once

#include <vector>

#include "base/function_ref.h"
#include "engine/embedder.h"
#include "node/node.h"
#include "plan/plan.h"

namespace caravan {

/// Runs Steps on the loaded nodes of one plan. All that it is given must outlive it. It allocates
/// only at construction and in `reports`.
class Stepper {
 public:
  Stepper(const Checkpoint& checkpoint, const Plan& plan, Node& own, Transport& transport);

  /// For the next Step.
  StepLimits limits() const { return limits_; }
  /// Steps that were submitted and not yet collected.
  uint32_t in_flight() const { return in_flight_; }

  /// Only while fewer than `limits().steps_in_flight` are in flight. It keeps no reference.
  void submit(const Step& step);
  /// Waits for the oldest Step, and gives each of its outputs in order. Their values are finite.
  void collect(FunctionRef<void(const StepOutput&)> on_output);

  /// One for each node; only while no Step is in flight.
  std::vector<NodeReport> reports();

 private:
  void start_step(const Step& step);
  std::span<const float> gather_logits(uint32_t output);

  const Checkpoint& checkpoint_;
  const Plan& plan_;
  Node& node_;
  Transport& transport_;
  Messenger messenger_;
  Embedder embedder_;
  StepLimits limits_;
  std::vector<float> logits_;
  std::vector<uint32_t> positions_;  ///< Of the outputs in flight.
  uint32_t in_flight_ = 0;
};

}  // namespace caravan
