#pragma once

#include "engine/service.h"
#include "engine/task_batch.h"

namespace caravan {

/// Makes one PooledEmbedding, as a Task. It adds in the order of positions, so Steps change no bit.
class Pooler final : public Task {
 public:
  /// The request must outlive it.
  Pooler(const EmbeddingRequest& request, uint32_t width) : request_(request), sums_(width) {}

  void begin(OpenSequence sequence) override;
  void take(uint32_t position, const StepOutput& output) override;
  bool done() const override { return done_; }

  /// Without values unless it is done.
  PooledEmbedding result() const;

 private:
  uint32_t pooled_tokens() const;

  const EmbeddingRequest& request_;
  std::vector<double> sums_;
  bool done_ = false;
};

}  // namespace caravan
