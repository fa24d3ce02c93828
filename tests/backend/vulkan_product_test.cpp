// The product shader against the reference kernels, in Programs of one product.
// Each pipeline takes lavapipe half a second, so only `make test-shaders` runs the disabled tests.

#include "backend/vulkan_rig.h"
#include "support/random_weights.h"

namespace caravan {
namespace {

constexpr uint32_t product_rows = 150;
// So many that the few-token kernel's threads take different numbers of blocks.
constexpr uint32_t product_columns = 768;

// Multiplies the embedding by a matrix of each type, as gate and up if there are two.
Program bare_product(const std::vector<WeightType>& types, bool int8,
                     uint32_t columns = product_columns) {
  Program program{.axes = {{"columns", columns}, {"rows", product_rows}},
                  .buffers = {{"input", AxisId{0}, Storage::floats, Reach::all},
                              {"codes", AxisId{0}, Storage::quantized, Reach::all},
                              {"output", AxisId{1}, Storage::rows, Reach::own}},
                  .embedding = {.output = BufferId{0}},
                  .operations = {Quantize{BufferId{0}, Reach::all, BufferId{1}}},
                  .logits = BufferId{2},
                  .boundaries = {{0, Reach::all}, {1, Reach::all}},
                  .hidden = {BufferId{0}}};
  const auto linear = [&](WeightType type) {
    program.weights.push_back({"matrix", type, AxisId{1}, Reach::own, columns, 1, 1});
    return Linear{BufferId{int8 && info(type).quantized() ? 1U : 0U},
                  static_cast<WeightId>(program.weights.size() - 1)};
  };
  Project project{.linear = linear(types[0]), .output = program.logits};
  if (types.size() == 2) project.up = linear(types[1]);
  program.operations.emplace_back(project);
  return program;
}

Script steps_of(const std::vector<uint32_t>& token_counts) {
  Script script;
  for (const uint32_t count : token_counts) script.push_back({{0, count, count}});
  return script;
}

// No larger than need be, since that spares compiling kernels.
Capacity capacity_for(const std::vector<uint32_t>& rising_counts) {
  return {64, 1, rising_counts.back(), rising_counts.back(), CacheType::f16};
}

class VulkanProduct : public OnLavapipe {
 protected:
  // Random bits give rows of very different sizes, so each is judged by its own weights. Sums of
  // 768 floats in two orders differ by some 2^-24 of their terms' magnitudes, which are those of
  // the weights times about 1.
  void check_type(WeightType type, bool int8, const std::vector<uint32_t>& token_counts) {
    SCOPED_TRACE(info(type).name);
    TestModel model(std::make_shared<Program>(bare_product({type}, int8)));
    std::mt19937 random(5);
    model.stored[0] = random_stored_weights(random, type, product_rows * product_columns);
    std::vector<float> weights(product_rows * product_columns);
    decode_weights(type, model.stored[0], weights);
    std::vector<double> allowed(product_rows);
    for (size_t i = 0; i < weights.size(); ++i) {
      allowed[i / product_columns] += 2e-6 * std::fabs(weights[i]);
    }
    const Capacity capacity = capacity_for(token_counts);
    const Script script = steps_of(token_counts);
    const Rows expected = run_script(model, capacity, script, {reference_backend});
    const Rows found = run_script(model, capacity, script, {on_vulkan(options)});
    for (size_t token = 0; token < expected.size(); token += 2) {
      for (size_t row = 0; row < product_rows; ++row) {
        ASSERT_NEAR(found[token][row], expected[token][row], allowed[row])
            << "token " << token / 2 << ", row " << row;
      }
    }
  }

  void check_program(const Program& program, const std::vector<uint32_t>& token_counts) {
    check_model(TestModel(std::make_shared<Program>(program)), token_counts);
  }

  void check_model(const TestModel& model, const std::vector<uint32_t>& token_counts) {
    const Script script = steps_of(token_counts);
    const Capacity capacity = capacity_for(token_counts);
    EXPECT_TRUE(rows_agree(run_script(model, capacity, script, {on_vulkan(options)}),
                           run_script(model, capacity, script, {reference_backend}), 1e-4));
  }
};

TEST_F(VulkanProduct, DecodesEveryType) {
  for (const WeightTypeInfo& format : weight_types()) {
    if (gpu_multiplies(format.type)) check_type(format.type, true, {1});
  }
}

TEST_F(VulkanProduct, TakesAnyNumberOfTokens) {
  check_type(WeightType::q4_k, true, {2, 7, 9, 37});
  check_type(WeightType::iq4_xs, true, {33});
}

TEST_F(VulkanProduct, NeedsNoIntegerDotProducts) {
  options.integer_dot_products = false;
  check_type(WeightType::q2_k, true, {1});
  check_type(WeightType::q5_0, false, {1});
}

TEST_F(VulkanProduct, DISABLED_EveryTypeInEveryKernel) {
  for (const WeightTypeInfo& format : weight_types()) {
    if (!gpu_multiplies(format.type)) continue;
    options.integer_dot_products = true;
    check_type(format.type, false, {1, 7, 37});
    if (!format.quantized()) continue;
    for (const bool dots : {true, false}) {
      options.integer_dot_products = dots;
      check_type(format.type, true, {1, 7, 37});
    }
  }
}

TEST_F(VulkanProduct, DISABLED_GateAndUpMayDifferInTypeAndInput) {
  check_program(bare_product({WeightType::q4_0, WeightType::f16}, true, 160), {1, 35});
}

TEST_F(VulkanProduct, ANanPassesThroughActivationsThatClamp) {
  for (const Activation activation : {Activation::relu, Activation::clamped_swiglu}) {
    Program program = bare_product({WeightType::f32, WeightType::f32}, false, 70);
    auto& project = std::get<Project>(program.operations.back());
    project.activation = activation;
    project.limit = 0.8;
    TestModel model(std::make_shared<Program>(program));
    // In the gate's first row, and the up matrix's second.
    for (const size_t i : {0, 1}) std::fill_n(&model.stored[i][i * 70 * 4], 4, std::byte{0xFF});
    const Rows found = run_script(model, capacity_for({1}), steps_of({1}), {on_vulkan(options)});
    for (const size_t row : {0, 1, 2}) EXPECT_EQ(std::isnan(found[0][row]), row < 2) << row;
  }
}

TEST_F(VulkanProduct, SubnormalScalesCount) {
  TestModel model(std::make_shared<Program>(bare_product({WeightType::q4_1}, true)));
  // Each block starts with two halves, whose exponents this clears.
  std::vector<std::byte>& stored = model.stored[0];
  for (size_t block = 0; block < stored.size(); block += info(WeightType::q4_1).block_bytes) {
    for (const size_t high_byte : {1, 3}) stored[block + high_byte] &= std::byte{0x83};
  }
  check_model(model, {1});
}

TEST_F(VulkanProduct, AppliesEveryActivation) {
  Program program = bare_product({WeightType::f32, WeightType::f32}, false, 70);
  auto& project = std::get<Project>(program.operations.back());
  for (uint8_t f = 0; f <= static_cast<uint8_t>(Activation::clamped_swiglu); ++f) {
    SCOPED_TRACE(int{f});
    project.activation = Activation{f};
    project.limit = 0.8;
    check_program(program, {1});
  }
}

}  // namespace
}  // namespace caravan
