#include "engine/pooler.h"

#include <cmath>

namespace caravan {

uint32_t Pooler::pooled_tokens() const {
  return request_.pooling == Pooling::mean ? request_.tokens.size() : 1;
}

void Pooler::begin(OpenSequence sequence) {
  sequence.scheduler.set_wish(sequence.id, {.kind = OutputWish::Kind::hidden, .hashed = false});
  sequence.scheduler.append(sequence.id, request_.tokens, pooled_tokens());
}

void Pooler::take(uint32_t position, const StepOutput& output) {
  ensure(output.hidden.size() >= sums_.size(), "a wish for the hidden state is granted");
  for (size_t i = 0; i < sums_.size(); ++i) sums_[i] += output.hidden[i];
  done_ = position + 1 == request_.tokens.size();
}

PooledEmbedding Pooler::result() const {
  PooledEmbedding embedding{.prompt_tokens = static_cast<uint32_t>(request_.tokens.size())};
  if (!done_) return embedding;
  double squares = 0;
  for (const double sum : sums_) squares += sum * sum;
  const double divisor = request_.normalize && squares > 0 ? std::sqrt(squares) : pooled_tokens();
  for (const double sum : sums_) embedding.values.push_back(static_cast<float>(sum / divisor));
  return embedding;
}

}  // namespace caravan
