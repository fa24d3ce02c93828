#pragma once

#include <algorithm>
#include <vector>

#include "engine/engine.h"

namespace caravan {

/// Counts are for each sequence. A count of 0 skips its measurement.
struct BenchmarkSettings {
  uint32_t prompt_tokens = 512;
  uint32_t decode_tokens = 128;
  uint32_t depth = 0;  ///< Tokens that are in the cache when the clock starts.
  uint32_t sequences = 1;
  uint32_t repetitions = 3;

  uint32_t context() const { return depth + std::max(prompt_tokens, decode_tokens); }
};

/// Tokens per second over all sequences, for each repetition.
struct BenchmarkResult {
  std::vector<double> prompt;
  std::vector<double> decode;
};

/// As llama-bench defines them: random tokens, after a warm-up; a prompt gives logits for its last
/// token only, and decoding gives them for each, with no sampling.
BenchmarkResult run_benchmark(Engine& engine, const BenchmarkSettings& settings);

}  // namespace caravan
