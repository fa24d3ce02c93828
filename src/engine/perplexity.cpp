#include "engine/perplexity.h"

#include <algorithm>
#include <cmath>

#include "engine/generate.h"
#include "kernels/portable_math.h"
#include "sample/logits.h"

namespace caravan {

Perplexity measure_perplexity(Engine& engine, std::span<const TokenId> tokens,
                              std::optional<TokenId> bos, uint32_t scored,
                              const std::function<void(const Perplexity&)>& on_chunk) {
  const uint32_t length = engine.context();
  Perplexity result;
  LogitsHash hash;
  double sum = 0;
  double sum_of_squares = 0;
  for (; tokens.size() >= length; tokens = tokens.subspan(length)) {
    check_prompt(engine, tokens.first(length));
    std::vector<TokenId> chunk(tokens.begin(), tokens.begin() + length - 1);
    chunk[0] = bos.value_or(chunk[0]);
    const SequenceId sequence = engine.scheduler().open();
    engine.scheduler().append(sequence, chunk, scored);
    const auto score = [&](OutputOwner owner, std::span<const float> logits) {
      const double surprise = -log_probability(logits, tokens[owner.position + 1]);
      sum += surprise;
      sum_of_squares += surprise * surprise;
      hash.add_row(logits);
    };
    while (engine.step(score)) {
    }
    engine.scheduler().close(sequence);

    const double count = static_cast<double>(++result.chunks) * scored;
    const double mean = sum / count;
    const double variance = std::max(sum_of_squares / count - mean * mean, 0.0);
    result.value = portable::exp(std::min(mean, 700.0));
    result.standard_error = result.value * std::sqrt(variance / std::max(count - 1, 1.0));
    result.logits_hash = hash.text();
    on_chunk(result);
  }
  return result;
}

}  // namespace caravan
