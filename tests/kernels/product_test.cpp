#include <gtest/gtest.h>

#include "base/checked.h"
#include "kernels/reference/reference.h"
#include "support/random_weights.h"

namespace caravan {
namespace {

// One tile's rows and some tokens, in the file's form and in the kernels'.
struct ProductCase {
  WeightType type;
  uint32_t rows;
  uint32_t columns;
  uint32_t tokens;
  bool quantized_input = info(type).quantized();
  uint32_t blocks = ceil_div(columns, block_size);
  uint32_t stride = tokens + 3;
  std::vector<std::byte> stored;
  std::vector<float> floats;
  std::vector<ActivationBlock> quantized;

  void fill(std::mt19937& random, bool extreme) {
    stored = random_stored_weights(random, type, size_t{rows} * columns, extreme);
    floats = random_floats(random, size_t{blocks} * stride * block_size);
    for (size_t i = 0; i < floats.size(); ++i) {
      if (extreme) floats[i] = i / block_size % 2 == 0 ? 1 : -1;
      if (i / block_size / stride * block_size + i % block_size >= columns) floats[i] = 0;
    }
    quantized.resize(size_t{blocks} * stride);
    reference::quantize(floats.data(), quantized.data(), quantized.size());
  }

  std::span<const std::byte> row(size_t index) const {
    const size_t size = stored.size() / rows;
    return std::span(stored).subspan(index * size, size);
  }

  float twin(size_t index, size_t token) const {
    return quantized_input ? reference::dot(type, row(index), &quantized[token], stride)
                           : reference::dot(type, row(index), &floats[token * block_size], stride);
  }

  std::vector<float> multiply(const KernelSet& kernels) const {
    std::vector<std::byte> tile(tile_bytes(type, columns), std::byte{0xFF});
    pack_tile(type, columns, stored, tile.data());
    const void* input = floats.data();
    if (quantized_input) input = quantized.data();
    std::vector<float> out(size_t{tokens} * block_size, NAN);
    kernels.multiply.at(static_cast<size_t>(type))(
        {tile.data(), blocks, input, quantized_input, stride, tokens, out.data()});
    return out;
  }
};

class Product : public testing::TestWithParam<size_t> {
 protected:
  const WeightTypeInfo& format_ = weight_types()[GetParam()];
  std::mt19937 random_{GetParam()};
};

TEST_P(Product, TilesAreAsLargeAsTheFile) {
  EXPECT_EQ(block_shape(format_.type).tile_bytes(), block_size * format_.block_bytes);
}

TEST_P(Product, EverySetEqualsTheTwinBitForBit) {
  bool extreme = false;
  for (const uint32_t tokens : {1, 1, 2, 3, 5, 8, 11, 12, 23, 7}) {
    const uint32_t rows = tokens % 2 == 0 ? 1 + random_() % 32 : 32;
    const uint32_t columns = round_up<uint32_t>(1 + random_() % 600, format_.block_values);
    ProductCase product{format_.type, rows, columns, tokens};
    if (tokens == 7) product.quantized_input = false;
    product.fill(random_, extreme);
    extreme = !extreme;

    std::vector<float> expected(size_t{tokens} * block_size);
    for (size_t token = 0; token < tokens; ++token) {
      for (size_t row = 0; row < rows; ++row)
        expected[token * block_size + row] = product.twin(row, token);
    }
    for (const InstructionSet& set : available_instruction_sets()) {
      EXPECT_TRUE(same_bits(product.multiply(*set.kernels), expected))
          << set.name << ": " << rows << " × " << columns << ", " << tokens << " tokens";
    }
  }
}

TEST_P(Product, TheTwinAgreesWithDoublePrecision) {
  ProductCase product{format_.type, 8, 512, 1};
  product.fill(random_, false);
  std::vector<float> weights(product.columns);
  for (size_t row = 0; row < product.rows; ++row) {
    decode_weights(format_.type, product.row(row), weights);
    double exact = 0;
    double magnitude = 0;
    for (size_t i = 0; i < weights.size(); ++i) {
      const size_t block = i / block_size * product.stride;
      const ActivationBlock& codes = product.quantized[block];
      const double input = format_.quantized()
                               ? static_cast<double>(codes.scale) * codes.codes[i % block_size]
                               : product.floats[block * block_size + i % block_size];
      exact += weights[i] * input;
      magnitude += std::fabs(weights[i] * input);
    }
    // Each step rounds by at most 2^-24 of a sum that the magnitude bounds; the errors mostly
    // cancel.
    EXPECT_NEAR(product.twin(row, 0), exact, 16 * 0x1p-24 * magnitude);
  }
}

INSTANTIATE_TEST_SUITE_P(AllTypes, Product, testing::Range<size_t>(0, weight_type_count),
                         [](const auto& test) {
                           return std::string(weight_types()[test.param].name);
                         });

TEST(FloatProduct, RoundsEachStepOnce) {
  // (1 + 2^-23)(1 − 2^-23) + (2^24 + 2) falls short of a tie by less than a double can hold.
  ProductCase product{WeightType::f32, 1, 2, 1};
  std::mt19937 random(1);
  product.fill(random, false);
  encode_weights(WeightType::f32, std::array{0x1p24F + 2, 1 + 0x1p-23F}, product.stored);
  product.floats[0] = 1;
  product.floats[1] = 1 - 0x1p-23F;
  for (const InstructionSet& set : available_instruction_sets()) {
    EXPECT_EQ(product.multiply(*set.kernels)[0], 0x1p24F + 2) << set.name;
  }
}

}  // namespace
}  // namespace caravan
