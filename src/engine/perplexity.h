#pragma once

#include <functional>
#include <string>

#include "engine/engine.h"

namespace caravan {

struct Perplexity {
  double value = 0;
  double standard_error = 0;
  uint32_t chunks = 0;
  std::string logits_hash;
};

/// Scores whole chunks of the engine's context: each from an empty cache, with `bos` in place of
/// its first token if there is one, and counting only its last `scored` tokens, which are fewer
/// than all. `on_chunk` hears the result so far.
Perplexity measure_perplexity(Engine& engine, std::span<const TokenId> tokens,
                              std::optional<TokenId> bos, uint32_t scored,
                              const std::function<void(const Perplexity&)>& on_chunk);

}  // namespace caravan
