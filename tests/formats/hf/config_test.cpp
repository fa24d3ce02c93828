#include "formats/hf/config.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include <cstdlib>
#include <filesystem>

#include "formats/open.h"
#include "os/files.h"
#include "support/expect_error.h"
#include "support/shared_data.h"

namespace caravan {
namespace {

ModelSpec spec_from_config(std::string_view type, std::string_view settings = "\"x\": 0") {
  const std::string text = fmt::format(R"({{"model_type": "{}", {}}})", type, settings);
  return read_hf_config(parse_json(text, "config.json"), "config.json");
}

/// In the terms of tests/oracles/hf_configs.py.
Json summary_of_spec(const ModelSpec& spec) {
  const char* const rope_types[] = {"default", "linear", "llama3", "yarn", "longrope"};
  std::string sliding(spec.layer_count, '-');
  uint32_t window = 0;
  for (size_t layer = 0; layer < spec.windows.size(); ++layer) {
    if (spec.windows[layer] != 0) sliding[layer] = 's';
    window = std::max(window, spec.windows[layer]);
  }
  const auto theta = [](const RopeSpec& rope) { return rope.values != 0 ? rope.theta : 0; };
  return {{"sizes", {spec.layer_count, spec.width, spec.ffn_width, spec.vocabulary_size}},
          {"heads", {spec.head_count, spec.kv_head_count, spec.head_size}},
          {"context", spec.trained_context},
          {"experts", {spec.expert_count, spec.active_expert_count}},
          {"epsilon", std::stod(fmt::format("{}", spec.norm_epsilon))},
          {"tied", spec.tied_output},
          {"window", window},
          {"sliding", sliding},
          {"rotated", spec.rope.values},
          {"theta", theta(spec.rope)},
          {"window_theta", theta(spec.window_rope)},
          {"rope_type", rope_types[static_cast<size_t>(spec.rope.scaling)]},
          {"original_context", spec.rope.original_context},
          {"soft_caps", {spec.attention_soft_cap, spec.logit_soft_cap}}};
}

Json transformers_summaries() {
  return read_json(*open_file("tests/expected/hf_configs.json"), mebibytes(1));
}

TEST(HfConfig, HasTheDefaultsOfTransformers) {
  const Json expected = transformers_summaries();
  for (const auto& [name, summary] : expected.items()) {
    if (name.ends_with(".json")) continue;
    EXPECT_EQ(summary_of_spec(spec_from_config(name)), summary) << name;
  }
}

TEST(HfConfig, ReadsRealFilesAsTransformersDoes) {
  const std::string folder = shared_data_path("configs");
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << folder << " is missing";
  const Json expected = transformers_summaries();
  for (const auto& [name, summary] : expected.items()) {
    if (!name.ends_with(".json")) continue;
    const Checkpoint model = open_checkpoint({open_folder(folder), name});
    EXPECT_EQ(summary_of_spec(model.spec), summary) << name;
    EXPECT_TRUE(model.tensors.empty());
  }
}

TEST(HfConfig, OldAndNewSpellingsAgree) {
  EXPECT_EQ(spec_from_config("llama", R"("rope_theta": 500000,
                "rope_scaling": {"type": "linear", "factor": 2})"),
            spec_from_config("llama", R"("rope_parameters":
                {"rope_type": "linear", "factor": 2.0, "rope_theta": 5e5})"));
  EXPECT_EQ(spec_from_config("gpt_neox", R"("rotary_pct": 0.5, "rotary_emb_base": 77)"),
            spec_from_config("gpt_neox", R"("rope_parameters":
                {"partial_rotary_factor": 0.5, "rope_theta": 77})"));
  EXPECT_EQ(spec_from_config("gemma3_text", R"("num_hidden_layers": 2, "sliding_window_pattern": 2,
                "rope_theta": 7, "rope_local_base_freq": 9)"),
            spec_from_config("gemma3_text", R"("num_hidden_layers": 2.0,
                "layer_types": ["sliding_attention", "full_attention"], "rope_parameters":
                {"full_attention": {"rope_theta": 7}, "sliding_attention": {"rope_theta": 9}})"));
}

TEST(HfConfig, AFamilyIgnoresTheSettingsOfOthers) {
  EXPECT_EQ(spec_from_config("llama", R"("sliding_window": 8, "final_logit_softcapping": 3,
                "num_experts": 4, "use_parallel_residual": true)"),
            spec_from_config("llama"));
}

TEST(HfConfig, YarnExtendsTheContext) {
  const char* yarn =
      R"("max_position_embeddings": 100, "rope_scaling": {"type": "yarn", "factor": 4})";
  EXPECT_EQ(spec_from_config("qwen2", yarn).trained_context, 400);
}

TEST(HfConfig, RefusesOtherMathematicsAndBadValuesByName) {
  const std::array<std::string_view, 4> cases[] = {
      {"mamba", R"("x": 0)", "\"mamba\"", "gpt_neox, gpt_oss, llama"},
      {"llama", R"("rope_scaling": {"type": "dynamic"})", "\"dynamic\"", "llama3, yarn"},
      {"llama", R"("rope_scaling": {"factor": 2})", "rope_scaling.rope_type", "missing"},
      {"llama", R"("rope_scaling": {"type": "linear"})", "rope_scaling.factor", "missing"},
      {"llama", R"("rope_scaling": "linear")", "rope_scaling", "an object"},
      {"llama", R"("rope_parameters": {"partial_rotary_factor": 0.5})", "0.5", "only 1"},
      {"llama", R"("partial_rotary_factor": 0.5)", "0.5", "only 1"},
      {"llama", R"("hidden_act": "relu2")", "\"relu2\"", "silu"},
      {"llama", R"("hidden_size": "4096")", "hidden_size", "whole number"},
      {"llama", R"("rope_theta": null)", "rope_theta", "is null"},
      {"llama", R"("num_hidden_layers": -1)", "num_hidden_layers", "-1"},
      {"llama", R"("num_hidden_layers": 4000000000)", "layers", "1024"},
      {"llama", R"("num_attention_heads": 0)", "heads", "is 0"},
      {"llama", R"("tie_word_embeddings": "no")", "tie_word_embeddings", "true or false"},
      {"qwen3", R"("layer_types": ["linear_attention"])", "linear_attention", "full_attention"},
      {"qwen3", R"("layer_types": ["full_attention"])", "layer_types", "list of 32"},
      {"smollm3", R"("no_rope_layers": [1, 0])", "no_rope_layers", "every fourth"},
      {"smollm3", R"("no_rope_layer_interval": 2)", "no_rope_layer_interval", "only 4"},
      {"qwen3_moe", R"("mlp_only_layers": [0])", "mlp_only_layers", "only []"},
      {"qwen3_moe", R"("decoder_sparse_step": 2)", "decoder_sparse_step", "only 1"},
      {"gemma3", R"("text_config": {"use_bidirectional_attention": true})", "bidirect", "false"},
      {"gpt2", R"("scale_attn_by_inverse_layer_idx": true)", "inverse_layer", "only false"},
      {"gpt2", R"("n_embd": 1.5)", "n_embd", "1.5"},
      {"phi3", R"("rope_scaling": {"type": "su", "short_factor": [1], "long_factor": [1]})",
       "rope factors is 1", "48"},
  };
  for (const auto& bad : cases) {
    EXPECT_TRUE(
        fails_with([&] { spec_from_config(bad[0], bad[1]); }, {"config.json", bad[2], bad[3]}));
  }
}

TEST(HfConfig, CollectsEndTokensThatExist) {
  std::vector<TokenId> ids;
  const auto add = [&](const char* text) { add_end_tokens(parse_json(text, "g"), "g", 100, ids); };
  add(R"({"eos_token_id": 7, "text_config": {"eos_token_id": 1}})");
  add(R"({"eos_token_id": [7, 9.0, 100, -1]})");
  add(R"({"eos_token_id": null})");
  EXPECT_THAT(ids, testing::ElementsAre(7, 1, 9));
  EXPECT_TRUE(fails_with([&] { add(R"({"eos_token_id": "</s>"})"); }, {"eos_token_id", "</s>"}));
}

}  // namespace
}  // namespace caravan
