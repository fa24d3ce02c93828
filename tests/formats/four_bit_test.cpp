#include "formats/four_bit.h"

#include <gtest/gtest.h>

#include <random>

#include "quant/half.h"

namespace caravan {
namespace {

/// A matrix with one number for each code, scale and zero point, to compute expected values from.
struct PlainFourBit {
  static constexpr uint32_t rows = 5;

  PlainFourBit(std::vector<uint32_t> groups_of_blocks, float scale_factor)
      : block_groups(std::move(groups_of_blocks)),
        groups(block_groups.back() + 1),
        columns(static_cast<uint32_t>(block_groups.size()) * 32) {
    std::mt19937 random(columns);
    for (uint32_t i = 0; i < rows * columns; ++i) codes.push_back(random() % 16);
    for (uint32_t i = 0; i < rows * groups; ++i) {
      scales.push_back(f16_to_f32(0x2000 + random() % 0x2000) * scale_factor);
      zeros.push_back(random() % 16);
    }
  }

  Tensor by_group(const std::vector<float>& values) const {
    const std::string bytes(reinterpret_cast<const char*>(values.data()), values.size() * 4);
    return stored_tensor({WeightType::f32, rows, groups}, memory_source("floats", bytes), 0);
  }

  FourBitMatrix packed() const {
    const auto words = [this](Range range) {
      std::vector<uint32_t> result(range.size() * columns / 8);
      for (size_t i = 0; i < result.size() * 8; ++i) {
        result[i / 8] |= codes[range.begin * columns + i] << (i % 8 * 4);
      }
      return result;
    };
    return {words, by_group(scales), block_groups};
  }

  IntegerRows<uint8_t> zero_rows() const {
    return [this](Range range) {
      return std::vector(zeros.begin() + range.begin * groups, zeros.begin() + range.end * groups);
    };
  }

  void expect_held_by(const Tensor& tensor) const {
    for (uint32_t first = 0; first < rows; ++first) {
      std::vector<float> expected;
      for (uint32_t i = first * columns; i < rows * columns; ++i) {
        const uint32_t group = i / columns * groups + block_groups[i % columns / 32];
        expected.push_back(static_cast<float>(static_cast<int>(codes[i]) - zeros[group]) *
                           scales[group]);
      }
      std::vector<float> found(expected.size());
      tensor.read_values(first, found);
      EXPECT_EQ(found, expected) << "from row " << first;
    }
  }

  std::vector<uint32_t> block_groups;
  uint32_t groups;
  uint32_t columns;
  std::vector<uint32_t> codes;
  std::vector<float> scales;
  std::vector<uint8_t> zeros;
};

TEST(FourBit, SymmetricWeightsKeepTheirValuesWhateverTheirScales) {
  for (const uint8_t zero_point : {7, 8}) {
    for (const float factor : {1.0F, 1.0001F, 0x1p-30F, 0x1p30F}) {
      PlainFourBit plain({0, 0, 1}, factor);
      plain.zeros.assign(plain.zeros.size(), zero_point);
      const Tensor tensor = symmetric_tensor(plain.packed(), zero_point);
      EXPECT_EQ(tensor.type, factor == 1 ? WeightType::q4_0 : WeightType::q4_f32);
      plain.expect_held_by(tensor);
    }
  }
}

TEST(FourBit, AsymmetricWeightsTakeTheLargestBlocksThatTheirGroupsAllow) {
  const std::pair<std::vector<uint32_t>, WeightType> cases[] = {
      {{0, 0, 0, 0, 1, 1, 1, 1}, WeightType::q4_z128},
      {{0, 0, 0, 0, 0, 0, 0, 0}, WeightType::q4_z128},
      {{0, 0, 0, 0, 1, 1}, WeightType::q4_z32},
      {{0, 0, 1, 1}, WeightType::q4_z32},
      {{0}, WeightType::q4_z32}};
  for (const auto& [groups, type] : cases) {
    const PlainFourBit plain(groups, 1);
    const Tensor tensor = asymmetric_tensor(plain.packed(), plain.zero_rows());
    EXPECT_EQ(tensor.type, type);
    plain.expect_held_by(tensor);
  }
}

TEST(FourBit, WeightsWithMinimumsKeepTheirValuesWhateverTheirScales) {
  for (const float factor : {1.0F, 0x1p-30F}) {
    PlainFourBit plain({0, 1, 1}, factor);
    plain.zeros.assign(plain.zeros.size(), 4);
    std::vector<float> minimums = plain.scales;
    for (float& minimum : minimums) minimum *= -4;
    const Tensor tensor = minimum_tensor(plain.packed(), plain.by_group(minimums));
    EXPECT_EQ(tensor.type, factor == 1 ? WeightType::q4_1 : WeightType::f32);
    plain.expect_held_by(tensor);
  }
}

}  // namespace
}  // namespace caravan
