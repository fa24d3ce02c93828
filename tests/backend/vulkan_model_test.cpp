// The other shaders against the reference kernels, in small models that have every operation.

#include "backend/vulkan_rig.h"
#include "program/builder.h"

namespace caravan {
namespace {

struct Traits {
  WeightType type = WeightType::f32;
  bool int8 = false;
  uint32_t width = 96;
  uint32_t hidden = 160;
  uint32_t heads = 6;
  uint32_t kv_heads = 2;
  uint32_t head_size = 32;
  uint32_t rotated = 32;
  AttentionOptions attention{.scale = 0.3};
  bool layer_norms = false;
  bool head_norms = false;
  bool late_norms = false;
  bool biases = false;
  bool reordered = false;
  uint32_t experts = 0;
  bool normalizes_experts = true;
};

// Two layers, of which the first has the window.
TestModel model_with(const Traits& traits) {
  ProgramBuilder g(
      [&](const TensorRequest& request) {
        const bool has = request.required || (traits.biases && request.name.ends_with("bias")) ||
                         (traits.reordered && request.name.ends_with("order"));
        return has ? std::optional(traits.type) : std::nullopt;
      },
      traits.int8);
  const AxisId width = g.axis({"width", traits.width});
  const AxisId heads = g.axis({"heads", traits.heads * traits.head_size, traits.head_size});
  const AxisId kv = g.axis({"KV", traits.kv_heads * traits.head_size, traits.head_size, heads});
  const FeedForwardOptions ffn{g.axis({"hidden", traits.hidden}), Activation::silu};
  const ExpertOptions mixture{g.axis({"experts", traits.experts}), 3, traits.normalizes_experts};
  const Value x = g.embed(width, 1);
  const auto norm = [&](std::string_view name) {
    return traits.layer_norms ? g.layer_norm(x, name, 1e-5F) : g.rms_norm(x, name, 1e-5F);
  };
  const auto add = [&](Value term) {
    traits.late_norms ? g.add_normalized(x, term, "post_norm", 1e-5F) : g.add(x, term);
  };
  std::vector<float> frequencies;
  for (uint32_t i = 0; i < traits.rotated / 2; ++i) frequencies.push_back(std::pow(0.6F, i));
  std::optional<Value> angles;
  if (traits.rotated > 0) angles = g.rotary_angles(frequencies, 1.1F);

  AttentionOptions attention = traits.attention;
  for (const uint32_t layer : {0, 1}) {
    g.enter_layer(layer);
    const Value normed = norm("attn_norm");
    const std::array qkv{g.linear(normed, "attn_q", heads), g.linear(normed, "attn_k", kv),
                         g.linear(normed, "attn_v", kv)};
    for (const Value turned : {qkv[0], qkv[1]}) {
      if (traits.head_norms) g.normalize_heads(turned, "head_norm", 1e-5F);
      if (angles) g.rotate(turned, *angles);
    }
    add(g.linear(g.attention(qkv[0], qkv[1], qkv[2], attention), "attn_output", width));
    attention.window = 0;
    const Value input = norm("ffn_norm");
    add(traits.experts > 0 ? g.experts(input, ffn, mixture) : g.feed_forward(input, ffn));
  }
  g.enter_layer(std::nullopt);
  const Value last = norm("output_norm");
  return TestModel(std::make_shared<Program>(g.logits(last, g.axis({"words", 101}), false)));
}

// A Step as long as the context, so that each sequence has pages for all of it in every pool.
Capacity roomy(CacheType cache) { return {320, 3, 320, 8, cache}; }

// A prompt without outputs, a mixed Step, guesses, and decoding with one sequence and with several.
const Script conversation{{{0, 70, 0}}, {{0, 75, 2}, {1, 5}, {2, 13, 0}}, {{0, 3, 3}}, {{0, 1}},
                          {{0, 1}},     {{2, 1}, {0, 1}, {1, 1}}};
// Without the kernel for a few tokens, which saves compiling it.
const Script short_conversation{{{0, 130, 0}, {1, 11, 0}}, {{0, 1}}, {{1, 1}}};

// In floats, only the order of sums differs. Rounding to int8 or to the cache's type turns a few of
// those differences into whole steps.
constexpr double float_tolerance = 1e-4;
constexpr double rounded_tolerance = 0.05;

class VulkanModel : public OnLavapipe {
 protected:
  void check(const Traits& traits, const Script& script, double tolerance,
             CacheType cache = CacheType::f32) {
    const TestModel model = model_with(traits);
    EXPECT_TRUE(rows_agree(run_script(model, roomy(cache), script, {on_vulkan(options)}),
                           run_script(model, roomy(cache), script, {reference_backend}),
                           tolerance));
  }
};

TEST_F(VulkanModel, PlainLayers) { check({}, conversation, float_tolerance); }

TEST_F(VulkanModel, RaggedSizesLayerNormsAndBiasesWithoutSubgroups) {
  options.subgroup_operations = false;
  check({.width = 70,
         .hidden = 45,
         .heads = 3,
         .kv_heads = 3,
         .head_size = 20,
         .rotated = 6,
         .layer_norms = true,
         .biases = true},
        conversation, float_tolerance);
}

TEST_F(VulkanModel, WindowsSinksCapsAndMoreNorms) {
  check({.heads = 11,
         .kv_heads = 1,
         .attention = {40, 0.5, 3, true},
         .head_norms = true,
         .late_norms = true},
        conversation, float_tolerance);
}

TEST_F(VulkanModel, TheLargestHeadsWithoutRotation) {
  check({.heads = 2,
         .kv_heads = 1,
         .head_size = max_head_size,
         .rotated = 0,
         .attention = {.scale = 0.05}},
        short_conversation, float_tolerance);
}

TEST_F(VulkanModel, Experts) {
  check({.biases = true, .experts = 7}, conversation, float_tolerance);
  check({.hidden = 32, .experts = 130, .normalizes_experts = false}, short_conversation,
        float_tolerance);
}

TEST_F(VulkanModel, ReorderedColumns) { check({.reordered = true}, conversation, float_tolerance); }

TEST_F(VulkanModel, Int8Activations) {
  check({.type = WeightType::q8_0, .int8 = true}, conversation, rounded_tolerance);
}

TEST_F(VulkanModel, EveryCacheType) {
  for (const CacheType cache : {CacheType::f16, CacheType::q8, CacheType::fp8}) {
    SCOPED_TRACE(static_cast<int>(cache));
    check({.head_size = 48}, short_conversation, 0.005, cache);
  }
}

TEST_F(VulkanModel, MatricesAndCachesSpreadOverSmallBuffers) {
  options.largest_buffer = kibibytes(1600);
  check({.width = 32, .hidden = 32, .heads = 8, .kv_heads = 8}, conversation, float_tolerance);
}

// Steps of 32 tokens go as halves, and their hidden values in stripes.
TEST_F(VulkanModel, SharesAStageWithAProcessorAndAnotherDevice) {
  for (const bool int8 : {false, true}) {
    const TestModel model =
        model_with({.type = int8 ? WeightType::q8_0 : WeightType::f32, .int8 = int8});
    const Capacity capacity = roomy(CacheType::f32);
    EXPECT_TRUE(rows_agree(run_script(model, capacity, conversation,
                                      {on_vulkan(options), reference_backend, on_vulkan(options)}),
                           run_script(model, capacity, conversation, {reference_backend}),
                           int8 ? rounded_tolerance : float_tolerance));
  }
}

TEST_F(VulkanModel, TwoRunsGiveTheSameBits) {
  const TestModel model = model_with({.experts = 7});
  const auto run = [&] {
    return run_script(model, roomy(CacheType::f32), conversation, {on_vulkan(options)});
  };
  EXPECT_TRUE(rows_agree(run(), run(), 0));
}

}  // namespace
}  // namespace caravan
