#include "engine/self_test.h"

#include <algorithm>
#include <cmath>

#include "engine/generate.h"
#include "formats/recipe.h"
#include "model/random_weights.h"
#include "sample/logits.h"

namespace caravan {
namespace {

// The recipe mixes K types, with and without minimums, and leaves the norms in floats.
Checkpoint self_test_model() {
  Checkpoint model;
  model.source = "the test model";
  model.spec = {.family = "llama",
                .layer_count = 2,
                .width = 256,
                .ffn_width = 256,
                .head_count = 4,
                .kv_head_count = 2,
                .head_size = 64,
                .vocabulary_size = 256,
                .trained_context = 64,
                .rope = {.values = 64}};
  return quantize_checkpoint(with_random_weights(std::move(model)), "q4_k_m");
}

}  // namespace

bool SelfTest::agrees_with(const SelfTest& cpu) const {
  if (!resources.gpu) return logits_hash == cpu.logits_hash;
  // An activation that rounds to the next int8 moves logits by about a hundredth of their range.
  const auto extremes = std::ranges::minmax(cpu.first_logits);
  const float tolerance = (extremes.max - extremes.min) / 32;
  return std::ranges::equal(first_logits, cpu.first_logits,
                            [&](float a, float b) { return std::abs(a - b) <= tolerance; });
}

SelfTest run_self_test(Transport& transport) {
  EngineOptions options;
  options.shares.assign(transport.node_count(), 0);
  options.shares.back() = 1;
  options.always_measure = transport.node_count() > 1;
  const Checkpoint model = self_test_model();
  Engine engine(model, transport, options);
  engine.load([](Bytes /*done*/, Bytes /*total*/) {});

  GenerationRequest request{.prompt = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31}, .max_tokens = 8};
  request.sampling.temperature = 0;
  LogitsHash hash;
  std::vector<float> first;
  generate(engine, std::nullopt, request, {[&](std::span<const float> row) {
             hash.add_row(row);
             if (first.empty()) first.assign(row.begin(), row.end());
           }});
  return {engine.resources().back(), hash.text(), first};
}

}  // namespace caravan
