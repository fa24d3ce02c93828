#pragma once

#include <span>
#include <vector>

#include "formats/checkpoint.h"
#include "program/program.h"
#include "program/step.h"

namespace caravan {

/// Reads each token's row of the embedding from the model's file, so that nobody holds the table.
class Embedder {
 public:
  Embedder(const Checkpoint& checkpoint, const Program& program, const Capacity& capacity);

  static Bytes memory(const Program& program, const Capacity& capacity);

  /// Allocates nothing.
  void embed(const Step& step);
  /// These blocks of the last Step's tokens, as `Backend::input` wants them.
  std::span<const float> blocks(Range range) const;

 private:
  Tensor tokens_;
  std::optional<Tensor> positions_;
  float scale_;
  std::vector<float> row_;
  std::vector<float> position_row_;
  std::vector<float> embedded_;
  size_t token_count_ = 0;
};

}  // namespace caravan
