// The other shaders against the reference kernels, in small models that have every operation.
// Only `make test-shaders` runs the disabled tests.

#include "backend/vulkan_rig.h"

namespace caravan {
namespace {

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
  void check(const TestTraits& traits, const Script& script, double tolerance,
             CacheType cache = CacheType::f32) {
    const TestModel model = model_with(traits);
    EXPECT_TRUE(rows_agree(run_script(model, roomy(cache), script, {on_vulkan(options)}),
                           run_script(model, roomy(cache), script, {reference_backend}),
                           tolerance));
  }
};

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

TEST_F(VulkanModel, WindowsSinksCapsMoreNormsAndReorderedColumns) {
  check({.heads = 11,
         .kv_heads = 1,
         .attention = {40, 0.5, 3, true},
         .head_norms = true,
         .late_norms = true,
         .reordered = true},
        conversation, float_tolerance);
}

TEST_F(VulkanModel, DISABLED_TheLargestHeadsWithoutRotation) {
  check({.heads = 3,
         .kv_heads = 1,
         .head_size = max_head_size,
         .rotated = 0,
         .attention = {.scale = 0.05}},
        short_conversation, float_tolerance);
}

TEST_F(VulkanModel, Experts) {
  check({.biases = true, .experts = 7}, conversation, float_tolerance);
}

TEST_F(VulkanModel, DISABLED_MoreExpertsThanThreads) {
  check({.hidden = 32, .experts = 130, .normalizes_experts = false}, short_conversation,
        float_tolerance);
}

TEST_F(VulkanModel, Int8Activations) {
  check({.type = WeightType::q8_0, .int8 = true}, conversation, rounded_tolerance);
}

TEST_F(VulkanModel, EveryCacheType) {
  for (const CacheType cache : {CacheType::f16, CacheType::q8, CacheType::fp8}) {
    SCOPED_TRACE(static_cast<int>(cache));
    check({.heads = 6, .kv_heads = 1, .head_size = 48}, short_conversation, 0.005, cache);
  }
}

TEST_F(VulkanModel, MatricesAndCachesSpreadOverSmallBuffers) {
  options.largest_buffer = kibibytes(600);
  const TestModel model = model_with({.hidden = 320, .heads = 18, .kv_heads = 6, .experts = 4});
  const Capacity capacity{256, 2, 12, 2, CacheType::f32};
  const DeviceLayout layout =
      lay_out_on_device(whole_assignment(model, capacity), {options.largest_buffer});
  // Of each layer: the cache, and gate with up.
  EXPECT_EQ(std::ranges::count_if(layout.slabs, [](auto& slabs) { return slabs.size() > 1; }), 4);
  const Script script{{{0, 12}}, {{0, 1}}};
  EXPECT_TRUE(rows_agree(run_script(model, capacity, script, {on_vulkan(options)}),
                         run_script(model, capacity, script, {reference_backend}),
                         float_tolerance));
}

// Steps of 32 tokens go as halves, and their hidden values in stripes.
TEST_F(VulkanModel, SharesAStageWithAProcessorAndAnotherDevice) {
  const TestModel model = model_with({.type = WeightType::q8_0, .int8 = true});
  const Capacity capacity = roomy(CacheType::f32);
  EXPECT_TRUE(rows_agree(run_script(model, capacity, conversation,
                                    {on_vulkan(options), reference_backend, on_vulkan(options)}),
                         run_script(model, capacity, conversation, {reference_backend}),
                         rounded_tolerance));
}

TEST_F(VulkanModel, DISABLED_TwoDevicesShareExpertsInFloats) {
  const TestModel model = model_with({.layer_norms = true, .biases = true, .experts = 7});
  const Capacity capacity = roomy(CacheType::f32);
  EXPECT_TRUE(rows_agree(
      run_script(model, capacity, conversation, {on_vulkan(options), on_vulkan(options)}),
      run_script(model, capacity, conversation, {reference_backend}), float_tolerance));
}

TEST_F(VulkanModel, TwoRunsGiveTheSameBitsHoweverSubmissionsAreCut) {
  const TestModel model = model_with({.experts = 7});
  const auto run = [&] {
    return run_script(model, roomy(CacheType::f32), conversation, {on_vulkan(options)});
  };
  const Rows first = run();
  options.submission_products = 1;
  EXPECT_TRUE(rows_agree(run(), first, 0));
}

}  // namespace
}  // namespace caravan
