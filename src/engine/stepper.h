#pragma once

#include <optional>
#include <vector>

#include "base/function_ref.h"
#include "engine/embedder.h"
#include "engine/statistics.h"
#include "node/node.h"
#include "os/stopwatch.h"
#include "plan/plan.h"

namespace caravan {

/// Runs Steps on the loaded nodes of one plan. All that it is given must outlive it. It allocates
/// only at construction, in `reports` and in `history`.
class Stepper {
 public:
  Stepper(const Checkpoint& checkpoint, const Plan& plan, Node& own, Transport& transport);
  /// What it takes on the coordinator.
  static Bytes memory(const Program& program, const Cut& cut, const Capacity& capacity);

  /// For the next Step.
  StepLimits limits() const { return limits_; }
  /// Steps that were submitted and not yet collected.
  uint32_t in_flight() const { return submitted_ - collected_; }

  /// Only while fewer than `limits().steps_in_flight` are in flight. It keeps no reference.
  void submit(const Step& step);
  /// Waits for the oldest Step, and gives each of its outputs in order: nothing for one whose
  /// values are not finite. A Step without outputs may still be running on later stages, ahead of
  /// all that follows it.
  void collect(FunctionRef<void(const std::optional<StepOutput>&)> on_output);

  /// One for each node; only while no Step is in flight. It costs one small message each way.
  std::vector<NodeReport> reports();
  /// Only while no Step is in flight.
  StepHistory history();

 private:
  /// A node of the last stage.
  struct Answerer {
    Rank rank;
    Summary summary;
  };

  const Step& step_at(uint64_t number) const { return steps_[number % steps_.size()]; }
  void run_own_part(uint64_t until);
  void receive_summaries(const Step& step);
  std::optional<StepOutput> merge_output(const Step& step, uint32_t output);
  std::span<const float> gather_values(uint32_t output, const OutputWish& wish);
  void wait_since(Transport::Mark before);
  template <class Reply>
  std::vector<Reply> ask_all(Order order, Reply own);

  const Checkpoint& checkpoint_;
  const Program& program_;
  const Cut& cut_;
  Node& node_;
  Transport& transport_;
  Embedder embedder_;
  Outbox first_stage_;
  Outbox idle_nodes_;
  StepLimits limits_;
  uint32_t own_stage_;
  std::vector<Step> steps_;  ///< Those in flight, as a ring.
  uint64_t submitted_ = 0;
  uint64_t run_here_ = 0;
  uint64_t collected_ = 0;
  std::vector<Answerer> answerers_;
  std::vector<Candidate> candidates_;
  std::vector<float> values_;

  Stopwatch watch_;  ///< Since the last Step was collected, or a pause ended.
  double busy_seconds_ = 0;
  Recent<StepRecord> records_;
  Bytes fed_;  ///< To the first stage, since the last record.
};

}  // namespace caravan
