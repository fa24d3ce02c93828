#include <gtest/gtest.h>

#include <functional>
#include <numbers>

#include "kernels/portable_math.h"
#include "kernels/reference/reference.h"
#include "kernels/rows.h"
#include "support/expect_error.h"
#include "support/random_weights.h"

namespace caravan {
namespace {

TEST(Activations, FollowTheirDefinitionsWithOneSetOfBits) {
  const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
  const std::vector<std::pair<Activation, std::function<double(double, double)>>> definitions{
      {Activation::none, [](double x, double up) { return x * up; }},
      {Activation::silu, [&](double x, double up) { return x * sigmoid(x) * up; }},
      {Activation::gelu,
       [](double x, double up) { return x / 2 * (1 + std::erf(x / std::numbers::sqrt2)) * up; }},
      {Activation::gelu_tanh,
       [](double x, double up) {
         const double inner = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
         return x / 2 * (1 + std::tanh(inner)) * up;
       }},
      {Activation::relu, [](double x, double up) { return std::max(x, 0.0) * up; }},
      {Activation::soft_cap, [](double x, double up) { return 7 * std::tanh(x / 7) * up; }},
      {Activation::clamped_swiglu, [&](double x, double up) {
         const double gate = std::min(x, 7.0);
         return gate * sigmoid(1.702 * gate) * (std::clamp(up, -7.0, 7.0) + 1);
       }}};
  std::mt19937 random(1);
  std::vector<float> inputs = random_floats(random, 2048, 4);
  std::ranges::copy(std::array{0.0F, -0.0F, 1e-40F, 90.0F, -90.0F, 1e15F, -1e15F}, inputs.begin());
  const std::vector<float> up = random_floats(random, inputs.size(), 4);

  for (const auto& [function, definition] : definitions) {
    std::vector<float> twin = inputs;
    reference::kernels.activate(function, 7, twin.data(), up.data(), twin.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      ASSERT_NEAR(twin[i], definition(inputs[i], up[i]),
                  1e-6 * (1 + std::fabs(inputs[i])) * (1 + std::fabs(up[i])));
    }
    for (const InstructionSet& set : available_instruction_sets()) {
      std::vector<float> found = inputs;
      set.kernels->activate(function, 7, found.data(), up.data(), found.size());
      EXPECT_TRUE(same_bits(found, twin)) << set.name;
    }
  }
}

TEST(Finish, ScalesThenAddsBiasThenResidual) {
  std::mt19937 random(2);
  const std::vector<float> sums = random_floats(random, 96);
  const std::vector<float> factors = random_floats(random, 3);
  const std::vector<float> bias = random_floats(random, 32);
  const std::vector<float> residual = random_floats(random, 96);
  std::vector<float> expected(96);
  for (size_t i = 0; i < 96; ++i)
    expected[i] = sums[i] * factors[i / 32] + bias[i % 32] + residual[i];
  for (const InstructionSet& set : available_instruction_sets()) {
    std::vector<float> out = residual;
    set.kernels->finish({sums.data(), 3, factors.data(), bias.data(), true, out.data(), 32});
    EXPECT_TRUE(same_bits(out, expected)) << set.name;
  }
}

TEST(QuantizeActivations, RoundsTiesToEvenAndFlagsWhatIsNotFinite) {
  std::mt19937 random(3);
  std::vector<float> values = random_floats(random, size_t{40} * block_size);
  std::ranges::copy(std::array{-127.0F, 0.5F, 1.5F, 2.5F, -3.5F}, values.begin());
  std::fill_n(&values[32], 32, 1e-39F);
  values[70] = NAN;
  values[100] = -INFINITY;
  std::vector<ActivationBlock> twin(40);
  reference::quantize(values.data(), twin.data(), twin.size());
  EXPECT_EQ(std::vector<int>(twin[0].codes, twin[0].codes + 5), (std::vector{-127, 0, 2, 2, -4}));
  EXPECT_EQ(twin[0].scale, 1);
  EXPECT_EQ(twin[1].scale, 0);
  EXPECT_TRUE(std::isnan(twin[2].scale) && std::isnan(twin[3].scale));

  for (const InstructionSet& set : available_instruction_sets()) {
    std::vector<ActivationBlock> found(40);
    set.kernels->quantize(values.data(), found.data(), found.size());
    EXPECT_TRUE(std::ranges::equal(std::as_bytes(std::span(found)), std::as_bytes(std::span(twin))))
        << set.name;
  }
}

TEST(PortableMath, AgreesWithLibm) {
  std::mt19937 random(4);
  std::uniform_real_distribution<double> exponents(-690, 690);
  std::uniform_real_distribution<float> angles(-2e6, 2e6);
  for (int i = 0; i < 5000; ++i) {
    const double x = exponents(random) / (i % 2 == 0 ? 1 : 700);
    ASSERT_NEAR(portable::exp(x) / std::exp(x), 1, 2e-15);
    ASSERT_NEAR(portable::log(std::exp(x)), x, 1e-15 * (1 + std::fabs(x)));
    const double angle = angles(random);
    ASSERT_NEAR(portable::sine_cosine(angle).sine, std::sin(angle), 1e-15);
    ASSERT_NEAR(portable::sine_cosine(angle).cosine, std::cos(angle), 1e-15);
  }
  EXPECT_EQ(portable::exp(-INFINITY), 0);
}

TEST(ChooseExperts, GivesTiesToTheLowerId) {
  const std::array scores{0.0F, std::log(2.0F), std::log(3.0F), std::log(2.0F)};
  std::array<ExpertChoice, 2> chosen{};
  choose_experts(scores, true, chosen);
  EXPECT_EQ(chosen[0].expert, 2);
  EXPECT_EQ(chosen[1].expert, 1);
  EXPECT_NEAR(chosen[0].weight, 3.0 / 5, 1e-6);
  choose_experts(scores, false, chosen);
  EXPECT_NEAR(chosen[1].weight, 2.0 / 8, 1e-6);
}

TEST(InstructionSets, AnUnknownNameListsTheChoices) {
  EXPECT_TRUE(fails_with([] { choose_instruction_set("mmx"); }, {"mmx", "reference"}));
}

}  // namespace
}  // namespace caravan
