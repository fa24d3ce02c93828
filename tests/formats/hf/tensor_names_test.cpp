#include "formats/hf/tensor_names.h"

#include <gmock/gmock.h>

#include "formats/hf/safetensors_builder.h"
#include "formats/hf/stored_tensors.h"
#include "support/expect_error.h"

namespace caravan {
namespace {

using testing::ElementsAre;
using testing::Key;

class HfTensors : public testing::Test {
 protected:
  NamedTensors read(const std::string& family) {
    spec.family = family;
    RawTensors raw;
    read_safetensors(memory_source("m", stored.file()), raw);
    NamedTensors tensors;
    add_stored_tensors(raw, family, tensors);
    return rename_hf_tensors(tensors, spec, "m");
  }

  SafetensorsBuilder stored;
  ModelSpec spec{.layer_count = 1,
                 .ffn_width = 2,
                 .head_count = 2,
                 .kv_head_count = 2,
                 .head_size = 2,
                 .expert_count = 2};
};

TEST_F(HfTensors, NeoxAlternatesItsHeads) {
  stored.counting("gpt_neox.layers.0.attention.query_key_value.weight", {12, 1});
  stored.counting("gpt_neox.layers.0.attention.query_key_value.bias", {12});
  const NamedTensors tensors = read("gptneox");
  EXPECT_THAT(tensors.at("blk.0.attn_k.weight").values(), ElementsAre(2, 3, 8, 9));
  EXPECT_THAT(tensors.at("blk.0.attn_v.bias").values(), ElementsAre(4, 5, 10, 11));
}

TEST_F(HfTensors, Gpt2IsTransposed) {
  stored.counting("h.0.attn.c_attn.weight", {2, 12});
  EXPECT_THAT(read("gpt2").at("blk.0.attn_k.weight").values(),
              ElementsAre(4, 16, 5, 17, 6, 18, 7, 19));
}

TEST_F(HfTensors, GptOssExpertsReadTheSameFromAnyRow) {
  stored.counting("model.layers.0.mlp.experts.gate_up_proj", {2, 2, 4});
  stored.counting("model.layers.0.mlp.experts.gate_up_proj_bias", {2, 4});
  const NamedTensors tensors = read("gpt-oss");
  const std::vector<float> up{1, 5, 3, 7, 9, 13, 11, 15};
  for (size_t first = 0; first < 4; ++first) {
    for (size_t rows = 1; first + rows <= 4; ++rows) {
      std::vector<float> values(2 * rows);
      tensors.at("blk.0.ffn_up_exps.weight").read_values(first, values);
      EXPECT_THAT(values, testing::ElementsAreArray(&up[2 * first], 2 * rows));
    }
  }
  EXPECT_EQ(tensors.at("blk.0.ffn_gate_exps.bias").matrices, 2);
  EXPECT_THAT(tensors.at("blk.0.ffn_gate_exps.bias").values(), ElementsAre(0, 2, 4, 6));
}

TEST_F(HfTensors, Mxfp4KeepsNeighboursInOneByte) {
  // Codes 1, 7, then zeros, and last 10, at a scale of 2.
  stored.add("layers.0.mlp.experts.down_proj_blocks", "U8", {1, 1, 1, 16},
             "\x71" + std::string(14, '\0') + "\xA0");
  EXPECT_TRUE(fails_with([&] { read("gpt-oss"); }, {"down_proj_blocks", "pair"}));
  stored.add("layers.0.mlp.experts.down_proj_scales", "U8", {1, 1, 1}, "\x80");
  std::vector<float> expected{1, 12};
  expected.resize(31);
  expected.push_back(-2);
  EXPECT_EQ(read("gpt-oss").at("blk.0.ffn_down_exps.weight").values(), expected);
}

TEST_F(HfTensors, AnOrderFollowsItsMatrix) {
  stored.counting("model.layers.0.mlp.gate_up_proj.order", {2}, 5);
  const NamedTensors tensors = read("phi3");
  EXPECT_THAT(tensors.at("blk.0.ffn_gate.order").values(), ElementsAre(5, 6));
  EXPECT_THAT(tensors.at("blk.0.ffn_up.order").values(), ElementsAre(5, 6));
}

TEST_F(HfTensors, GemmaNormsGainOne) {
  stored.counting("language_model.model.layers.0.post_attention_layernorm.weight", {2});
  EXPECT_THAT(read("gemma3").at("blk.0.post_attention_norm.weight").values(), ElementsAre(1, 2));
}

TEST_F(HfTensors, ATiedMatrixMayHaveEitherName) {
  spec.tied_output = true;
  stored.counting("lm_head.weight", {1, 1}, 7);
  EXPECT_THAT(read("llama").at("token_embd.weight").values(), ElementsAre(7));
  stored.counting("model.embed_tokens.weight", {1, 1}, 8);
  EXPECT_THAT(read("llama"), ElementsAre(Key("token_embd.weight")));
  EXPECT_THAT(read("llama").at("token_embd.weight").values(), ElementsAre(8));
}

TEST_F(HfTensors, WhatDoesNotBelongIsNamed) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"score.weight", "\"score.weight\" is no part of a llama model"},
      {"model.layers.0.self_attn.q_norm.weight", "no part"},
      {"model.layers.1.input_layernorm.weight", "beyond the model's 1 layers"},
      {"model.layers.0.mlp.experts.2.up_proj.weight", "2 experts"},
      {"model.layers.0.mlp.experts.1.up_proj.weight", "lacks expert 0"},
      {"model.layers.0.self_attn.qkv_proj.weight", "3 outputs, but the model's sizes imply 12"},
      {"norm.weight", "two names"},
  };
  for (const auto& [name, phrase] : cases) {
    stored = SafetensorsBuilder().counting("model.norm.weight", {2}).counting(name, {3, 2});
    EXPECT_TRUE(fails_with([&] { read("llama"); }, {phrase}));
  }
  stored = SafetensorsBuilder().add("model.norm.weight", "F8_E4M3", {1}, "x");
  EXPECT_TRUE(fails_with([&] { read("llama"); }, {"F8_E4M3", "F32, F16 or BF16"}));
  stored = SafetensorsBuilder().counting("model.norm.weight", {0});
  EXPECT_TRUE(fails_with([&] { read("llama"); }, {"F32 [0]", "not empty"}));
}

TEST(HfIdleTensors, AreBuffersAndVisionOnly) {
  EXPECT_TRUE(is_idle_tensor("transformer.h.0.attn.bias"));
  EXPECT_TRUE(is_idle_tensor("model.vision_tower.post_layernorm.bias"));
  EXPECT_FALSE(is_idle_tensor("transformer.h.0.attn.c_attn.bias"));
}

}  // namespace
}  // namespace caravan
