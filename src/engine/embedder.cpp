#include "engine/embedder.h"

#include <algorithm>

namespace caravan {

Embedder::Embedder(const Checkpoint& checkpoint, const Program& program, const Capacity& capacity)
    : tokens_(checkpoint.tensors.at(program.embedding.tokens)),
      scale_(program.embedding.scale),
      row_(round_up(tokens_.columns, block_size)),
      position_row_(tokens_.columns),
      embedded_(row_.size() * capacity.step_tokens) {
  if (!program.embedding.positions.empty())
    positions_ = checkpoint.tensors.at(program.embedding.positions);
}

Bytes Embedder::memory(const Program& program, const Capacity& capacity) {
  return {sizeof(float) * block_size * program.axis_of(program.embedding.output).blocks() *
          (capacity.step_tokens + 2)};
}

void Embedder::embed(const Step& step) {
  token_count_ = step.tokens.size();
  const std::span values = std::span(row_).first(tokens_.columns);
  size_t index = 0;
  for (const TokenRun& run : step.runs) {
    for (uint32_t i = 0; i < run.count; ++i, ++index) {
      tokens_.read_values(step.tokens[index], values);
      if (scale_ != 1) {
        for (float& value : values) value *= scale_;
      }
      if (positions_) {
        positions_->read_values(run.first_position + i, position_row_);
        std::ranges::transform(values, position_row_, values.begin(), std::plus());
      }
      for (size_t block = 0; block < row_.size() / block_size; ++block) {
        std::copy_n(&row_[block * block_size], block_size,
                    &embedded_[(block * token_count_ + index) * block_size]);
      }
    }
  }
}

std::span<const float> Embedder::blocks(Range range) const {
  const size_t block_floats = token_count_ * block_size;
  return std::span(embedded_).subspan(range.begin * block_floats, range.size() * block_floats);
}

}  // namespace caravan
