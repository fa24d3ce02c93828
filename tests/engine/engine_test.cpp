#include "engine/engine.h"

#include <gtest/gtest.h>

#include "base/mix.h"
#include "comm/local_cluster.h"
#include "engine/allocations.h"
#include "engine/generate.h"
#include "formats/recipe.h"
#include "model/random_weights.h"
#include "node/worker.h"
#include "sample/logits.h"
#include "text/small_vocabularies.h"

namespace caravan {
namespace {

// A window in one of two layers. The embedding is quantized as each token's row is read.
Checkpoint seeded_model(uint32_t experts) {
  const ModelSpec spec{.family = "llama",
                       .layer_count = 2,
                       .width = 96,
                       .ffn_width = 64,
                       .head_count = 4,
                       .kv_head_count = 2,
                       .head_size = 32,
                       .vocabulary_size = 257,
                       .trained_context = 400,
                       .rope = {.values = 32},
                       .windows = {20, 0},
                       .expert_count = experts,
                       .active_expert_count = experts / 2};
  return quantize_checkpoint(with_random_weights({.source = "seeded", .spec = spec}), "q4_0");
}

// By the number of nodes and of experts.
class LoadedEngine : public testing::TestWithParam<std::pair<uint32_t, uint32_t>> {
 protected:
  LoadedEngine() { engine.load({}); }

  // The hash of each prompt's last three rows of logits.
  std::vector<std::string> hashes(std::span<const std::vector<TokenId>> prompts) {
    for (const std::vector<TokenId>& prompt : prompts) {
      engine.scheduler().append(engine.scheduler().open(), prompt, 3);
    }
    std::vector<LogitsHash> rows(prompts.size());
    const auto add = [&](OutputOwner owner, std::span<const float> logits) {
      rows.at(static_cast<size_t>(owner.sequence)).add_row(logits);
    };
    while (engine.step(add)) {
    }
    std::vector<std::string> texts;
    for (uint32_t i = 0; i < prompts.size(); ++i) {
      engine.scheduler().close(SequenceId{i});
      texts.push_back(rows[i].text());
    }
    return texts;
  }

  const uint64_t allocations_at_start = allocation_count();
  const NodeOptions node{.threads = 2};
  LocalCluster cluster{GetParam().first,
                       [this](Transport& transport) { serve_coordinator(transport, node); }};
  const Checkpoint model = seeded_model(GetParam().second);
  Engine engine{model,
                cluster.transport(),
                {.node = node, .sequences = 4, .step_tokens = 48, .step_outputs = 5}};
};

INSTANTIATE_TEST_SUITE_P(Clusters, LoadedEngine,
                         testing::Values(std::pair(1U, 0U), std::pair(2U, 0U), std::pair(2U, 4U)));

TEST_P(LoadedEngine, BatchMatesChangeNoBit) {
  std::vector<std::vector<TokenId>> prompts;
  std::vector<std::string> alone;
  for (const uint32_t length : {3, 17, 270, 40}) {
    std::vector<TokenId>& prompt = prompts.emplace_back(length);
    for (uint32_t i = 0; i < length; ++i) prompt[i] = mix64(length << 16 | i) % 257;
    alone.push_back(hashes({&prompt, 1})[0]);
  }
  EXPECT_NE(alone[0], alone[1]);
  EXPECT_EQ(hashes(prompts), alone);
  std::ranges::reverse(prompts);
  std::ranges::reverse(alone);
  EXPECT_EQ(hashes(prompts), alone);
}

TEST_P(LoadedEngine, F36TheRequestAfterAFullContextWorks) {
  const GenerationRequest ordinary{.prompt = {5, 6}, .max_tokens = 9};
  const Generation before = generate(engine, std::nullopt, ordinary, {});
  const Generation full = generate(engine, std::nullopt, {std::vector<TokenId>(396), 50}, {});
  EXPECT_EQ(full.tokens.size(), 4U);
  EXPECT_EQ(full.finish, Generation::Finish::context_full);
  EXPECT_EQ(generate(engine, std::nullopt, ordinary, {}).tokens, before.tokens);
  EXPECT_EQ(engine.scheduler().pages_in_use(), 0U);
}

TEST_P(LoadedEngine, DecodingAllocatesNothing) {
  const GenerationRequest request{.prompt = {5, 6, 7},
                                  .max_tokens = 300,
                                  .sampling = {.temperature = 2, .top_k = 0},
                                  .ignore_end = true,
                                  .stops = {"a stop that never comes", "\uFFFD, nor this"}};
  std::vector<uint64_t> counts;
  counts.reserve(request.max_tokens);
  size_t text_bytes = 0;
  generate(engine, make_tokenizer(single_byte_vocabulary()), request,
           {[&](std::span<const float> /*logits*/) { counts.push_back(allocation_count()); },
            [&](std::string_view text) { text_bytes += text.size(); }});
  ASSERT_EQ(counts.size(), request.max_tokens);
  EXPECT_GT(text_bytes, 200U);
  EXPECT_GT(counts.front(), allocations_at_start);
  EXPECT_EQ(counts.back(), counts.front());
}

TEST(AllocationCount, IncludesForkedNodes) {
  const uint64_t before = allocation_count();
  LocalCluster cluster(2, [](Transport& transport) {
    const std::vector<std::string> many(1000, std::string(100, 'x'));
    Messenger messenger(transport);
    messenger.send(Rank::coordinator, many.back());
    messenger.receive(Rank::coordinator);
  });
  Messenger(cluster.transport()).receive(rank_at(1));
  EXPECT_GT(allocation_count(), before + 1000);
}

}  // namespace
}  // namespace caravan
