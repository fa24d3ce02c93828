#pragma once

#include "comm/local_cluster.h"
#include "engine/engine.h"
#include "sched/drafter.h"

namespace caravan {

/// Guesses with a small model, which runs whole in this process. It draws with the same noise as
/// the answer's sampler, so sampled answers are guessed nearly as well as greedy ones.
class ModelDrafter final : public Drafter {
 public:
  /// Plans `draft` for the sequences and the context of `options`, and reads no weights. Fails if
  /// its vocabulary is not `model`'s.
  ModelDrafter(Checkpoint draft, const Checkpoint& model, const EngineOptions& options);

  /// What `load` will take, for the answering Engine's `EngineOptions::reserved`.
  Bytes memory() const;
  /// Once, after that Engine is planned and before `begin`.
  void load(const LoadProgress& progress) { engine_.load(progress); }

  /// As many may live at once as there are sequences.
  std::unique_ptr<Draft> begin(const SamplerSettings& sampling) override;

 private:
  class ModelDraft;

  Checkpoint draft_;
  uint32_t shared_ids_;  ///< The two may pad their vocabularies differently.
  Bytes resident_before_;
  LocalCluster cluster_;
  Engine engine_;
  bool broken_ = false;  ///< The Engine has thrown, so there are no more guesses.
};

}  // namespace caravan
