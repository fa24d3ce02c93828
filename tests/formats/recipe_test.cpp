#include "formats/recipe.h"

#include <gmock/gmock.h>

#include "formats/gguf/seeded_checkpoint.h"
#include "support/expect_error.h"

// tests/cli/test_quantize.py compares each tensor's type with llama-quantize's choice.

namespace caravan {
namespace {

TEST(Recipe, NamesHaveNoCaseAndAnUnknownOneIsAUsageError) {
  const Checkpoint model = gguf::seeded_checkpoint(gguf::small_spec());
  EXPECT_EQ(quantize_checkpoint(model, "Q4_1").tensors.at("blk.0.attn_q.weight").type,
            WeightType::q4_1);
  gguf::expect_same_tensors(quantize_checkpoint(model, "NONE"), model);
  EXPECT_TRUE(fails_with([&] { quantize_checkpoint(model, "q3"); }, {"\"q3\"", "q4_k_m", "none"}));
  EXPECT_THAT([&] { quantize_checkpoint(model, ""); },
              testing::Throws<Error>(testing::Property(&Error::kind, ErrorKind::usage)));
}

TEST(Recipe, ReadsNothingAndTouchesOnlyFloatMatrices) {
  const auto unread = [](uint64_t, std::span<std::byte>) { ADD_FAILURE(); };
  Checkpoint model{.spec = gguf::small_spec()};
  model.tensors = {{"blk.0.attn_q.weight", {WeightType::bf16, 64, 256, 1, unread}},
                   {"blk.0.attn_k.weight", {WeightType::q8_0, 64, 256, 1, unread}},
                   {"blk.0.attn_norm.weight", {WeightType::f32, 1, 256, 1, unread}},
                   {"blk.0.ffn_gate_inp.weight", {WeightType::f32, 8, 256, 1, unread}},
                   {"blk.0.ffn_up_exps.bias", {WeightType::f32, 1, 256, 8, unread}},
                   {"position_embd.weight", {WeightType::f32, 64, 256, 1, unread}}};
  for (const auto& [name, tensor] : quantize_checkpoint(model, "q4_k_m").tensors) {
    EXPECT_EQ(tensor.type,
              name == "blk.0.attn_q.weight" ? WeightType::q4_k : model.tensors[name].type);
  }
}

TEST(Recipe, AFileTypeIsGivenOnlyWhereItIsTrue) {
  Checkpoint model = quantize_checkpoint(gguf::seeded_checkpoint(gguf::small_spec()), "q4_k_m");
  EXPECT_EQ(gguf_file_type(model), 15);
  EXPECT_EQ(gguf_file_type(quantize_checkpoint(model, "q8_0")), 15);
  model.tensors["output.weight"].type = WeightType::iq4_nl;
  EXPECT_EQ(gguf_file_type(model), std::nullopt);
}

}  // namespace
}  // namespace caravan
