#include <gmock/gmock.h>

#include "formats/gguf/seeded_checkpoint.h"
#include "formats/recipe.h"
#include "quant/block_fields.h"
#include "support/expect_error.h"
#include "text/vocabulary.h"

namespace caravan::gguf {
namespace {

constexpr std::array all_families = {"llama",  "qwen2", "qwen3",   "qwen3moe", "gemma2",
                                     "gemma3", "phi3",  "gptneox", "gpt2",     "gpt-oss"};

TEST(WriteGguf, EachFamilyComesBackAsItWas) {
  for (const std::string family : all_families) {
    SCOPED_TRACE(family);
    ModelSpec spec = small_spec(family);
    if (family == "qwen3moe" || family == "gpt-oss") {
      spec.expert_count = 3;
      spec.active_expert_count = 2;
    }
    for (const char* recipe : {"none", "bf16", "q4_k_m"}) {
      const Checkpoint model = quantize_checkpoint(seeded_checkpoint(spec), recipe);
      const Checkpoint back = opened(file_of(model));
      EXPECT_TRUE(back.spec == spec);
      EXPECT_FALSE(back.read_tokenizer);
      expect_same_tensors(back, model);
    }
  }
}

/// Numbers that an f32 cannot hold, and settings that llama.cpp has no key for.
ModelSpec unusual_spec(uint64_t seed) {
  auto pick = [state = mix64(seed)](uint64_t bound) mutable {
    state = mix64(state);
    return static_cast<uint32_t>(state % bound);
  };
  const auto number = [&] { return 1 + pick(50) / 7.0; };
  ModelSpec spec = small_spec(all_families.at(pick(8)));
  spec.activation = static_cast<ModelSpec::Activation>(pick(4));
  spec.tied_output = spec.family != "gptneox" && pick(2) == 0;
  spec.attention_scale = static_cast<float>(pick(3)) / 7;
  spec.attention_soft_cap = static_cast<float>(pick(2) * 50);
  spec.logit_soft_cap = static_cast<float>(pick(2) * 30);
  spec.swiglu_limit = static_cast<float>(number());
  if (pick(2) == 0) spec.windows = {pick(2) * 9, 9};
  if (pick(2) == 0) spec.window_rope = {.values = 8, .theta = 100 * number()};
  RopeSpec& rope = spec.rope;
  rope.theta = 1000 * number();
  rope.scaling = static_cast<RopeSpec::Scaling>(pick(6));
  rope.factor = number();
  rope.original_context = 16;
  rope.high_frequency_factor = 1 + number();
  rope.beta_fast = number();
  rope.truncate = pick(2) == 0;
  rope.attention_factor = pick(2) * number();
  if (rope.scaling >= RopeSpec::Scaling::long_rope) rope.short_divisors = {1, 1.1F, 2, 3};
  if (rope.scaling == RopeSpec::Scaling::long_rope) rope.long_divisors = {2, 3, 4.7F, 9};
  return spec;
}

TEST(WriteGguf, AnySpecComesBackExactly) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    Checkpoint model{.spec = unusual_spec(seed)};
    model.tensors["token_embd.weight"] = model.tensors["output.weight"] = seeded_tensor(0, 11, 32);
    EXPECT_TRUE(opened(file_of(model)).spec == model.spec) << "seed " << seed;
  }
}

TEST(WriteGguf, PadsTheTokenizerAndKeepsItsSettings) {
  Checkpoint model = seeded_checkpoint(small_spec());
  model.end_tokens = {1, 2, 3, 4};
  model.read_tokenizer = [] {
    return make_tokenizer({.kind = "gpt2",
                           .pre_tokenizer = "qwen2",
                           .tokens = {"<s>", "</s>", "a", "b", "ab"},
                           .types = {TokenType::control, TokenType::control, TokenType::normal,
                                     TokenType::normal, TokenType::normal},
                           .merges = {"a b"},
                           .bos = 0,
                           .eos = 1,
                           .add_bos = true,
                           .chat_template = "{{ messages }}",
                           .tool_chat_template = "{{ tools }}",
                           .chat_stops = {"User:"}});
  };
  const Checkpoint back = opened(file_of(model));
  const Tokenizer tokenizer = back.read_tokenizer();
  EXPECT_EQ(tokenizer.size(), model.spec.vocabulary_size);
  EXPECT_THAT(tokenizer.encode("aba</s>"), testing::ElementsAre(0, 4, 2, 1));
  EXPECT_THAT(tokenizer.settings().end_tokens, testing::UnorderedElementsAre(1, 2, 3));
  EXPECT_THAT(back.end_tokens, testing::ElementsAre(4));
  EXPECT_EQ(tokenizer.settings().chat_template, "{{ messages }}");
  EXPECT_EQ(tokenizer.settings().tool_chat_template, "{{ tools }}");
  EXPECT_THAT(tokenizer.settings().chat_stops, testing::ElementsAre("User:"));

  model.spec.vocabulary_size = 4;
  EXPECT_TRUE(fails_with([&] { file_of(model); }, {"5 tokens", "does not belong"}));
}

TEST(WriteGguf, OtherEnginesFourBitTypesKeepTheirCodes) {
  for (const WeightType type : {WeightType::q4_z32, WeightType::q4_z128, WeightType::q4_f32}) {
    std::string bytes(stored_bytes(type, uint64_t{11} * 256), 0);
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(mix64(i));
    // Scales and minimums that an f16 holds exactly.
    for (size_t i = 0; i < bytes.size(); i += info(type).block_bytes) {
      const auto scale = static_cast<float>(1 + i % 7) / 8;
      store_field(type == WeightType::q4_f32 ? std::bit_cast<uint32_t>(scale)
                                             : f32_to_f16(scale) | f32_to_f16(5) << 16,
                  reinterpret_cast<std::byte*>(&bytes[i]));
    }
    Checkpoint model = seeded_checkpoint(small_spec());
    model.tensors["output.weight"] = stored_tensor({type, 11, 256}, memory_source("", bytes), 0);
    const Tensor back = opened(file_of(model)).tensors.at("output.weight");
    EXPECT_EQ(back.type, info(type).has_minimum ? WeightType::q4_1 : WeightType::q4_0);
    EXPECT_EQ(back.values(), model.tensors["output.weight"].values());
  }
}

TEST(WriteGguf, RefusesWhatTheFormatCannotHold) {
  Checkpoint reordered = seeded_checkpoint(small_spec());
  reordered.tensors["blk.0.attn_q.order"] = vector_tensor({1, 0});
  EXPECT_TRUE(fails_with([&] { file_of(reordered); }, {"seeded", "desc_act"}));
  Checkpoint windowed = seeded_checkpoint(small_spec());
  windowed.spec.windows = {4, 8};
  EXPECT_TRUE(fails_with([&] { file_of(windowed); }, {"windows differ"}));
  EXPECT_TRUE(fails_with([] { file_of({.spec = small_spec()}); }, {"--random-weights"}));
  EXPECT_TRUE(fails_with([] { file_of({}); }, {"vocabulary alone"}));
}

void run_backwards(size_t count, const std::function<void(size_t)>& task) {
  while (count > 0) EXPECT_NO_THROW(task(--count));
}

TEST(WriteGguf, GoesInSmallStepsInAnyOrderOfTasks) {
  Checkpoint model = seeded_checkpoint(small_spec());
  model.tensors["output.weight"] = {
      WeightType::f16, 45001, 101, 1, [](uint64_t row, std::span<std::byte> out) {
        for (; !out.empty(); out = out.subspan(202))
          std::ranges::fill(out.first(202), static_cast<std::byte>(row++));
      }};
  Bytes last;
  Bytes promised;
  const std::string file =
      file_of(model, {.run_tasks = run_backwards, .progress = [&](Bytes done, Bytes total) {
                        EXPECT_LT(done.count - last.count, mebibytes(5).count);
                        last = done;
                        promised = total;
                      }});
  EXPECT_EQ(last.count, file.size());
  EXPECT_EQ(promised.count, file.size());
  EXPECT_TRUE(file == file_of(model));
}

TEST(WriteGguf, AFailedReadReachesTheCaller) {
  Checkpoint model = seeded_checkpoint(small_spec());
  model.tensors["output.weight"].read = [](uint64_t, std::span<std::byte>) { fail("it shrank"); };
  EXPECT_TRUE(fails_with([&] { file_of(model, {.run_tasks = run_backwards}); }, {"it shrank"}));
}

}  // namespace
}  // namespace caravan::gguf
