#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <fstream>
#include <limits>
#include <nlohmann/json.hpp>
#include <vector>

#include "base/mix.h"
#include "quant/weight_type.h"

namespace caravan {
namespace {

std::vector<float> after_encoding(WeightType type, std::vector<float> values) {
  // Encoders must set every bit, whatever was there.
  std::vector<std::byte> stored(stored_bytes(type, values.size()), std::byte{0xFF});
  encode_weights(type, values, stored);
  decode_weights(type, stored, values);
  return values;
}

/// As in tests/oracles/encoder_errors.py.
std::vector<float> bell_shaped_weights(size_t count, uint64_t first = 0) {
  std::vector<float> values;
  for (uint64_t i = first; i < first + count; ++i) {
    int sum = 0;
    for (const int16_t part : std::bit_cast<std::array<int16_t, 4>>(mix64(i))) sum += part;
    values.push_back(static_cast<float>(sum * (mix64(i) % 64 == 0 ? 3 : 1)) * 0x1p-20F);
  }
  return values;
}

std::vector<WeightType> quantized_types_with_encoders() {
  std::vector<WeightType> types;
  for (const WeightTypeInfo& type : weight_types()) {
    if (type.quantized() && type.encode != nullptr) types.push_back(type.type);
  }
  return types;
}

TEST(Encode, GroupedTypesErrNoMoreThanInLlamaQuantize) {
  const auto theirs = nlohmann::json::parse(std::ifstream("tests/expected/encoder_errors.json"));
  const std::vector<float> values = bell_shaped_weights(size_t{256} * 256);
  for (const WeightType type : {WeightType::q4_k, WeightType::q5_k, WeightType::q6_k}) {
    const std::vector<float> decoded = after_encoding(type, values);
    double error = 0;
    for (size_t i = 0; i < values.size(); ++i) error += std::pow(decoded[i] - values[i], 2);
    EXPECT_LE(error, theirs.at(std::string(info(type).name)).get<double>()) << info(type).name;
  }
}

TEST(Encode, StaysCloseAtAnyScaleAndOffset) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    std::vector<float> values = bell_shaped_weights(256, seed * 256);
    const float scale = std::ldexp(1.0F, static_cast<int>(seed % 13));
    const float offset = static_cast<float>(seed % 5) / 4 - 0.5F;
    // Some blocks are constant, and some have groups of zeros.
    for (float& value : values) value = ((seed % 7 == 0 ? 0 : value) + offset) * scale;
    if (seed % 3 == 0) std::fill_n(values.begin() + 32, 64, 0.0F);
    const float greatest = std::max(std::ranges::max(values), -std::ranges::min(values));
    for (const WeightType type : quantized_types_with_encoders()) {
      const std::vector<float> decoded = after_encoding(type, values);
      for (size_t i = 0; i < values.size(); ++i) {
        ASSERT_NEAR(decoded[i], values[i], greatest / 7) << info(type).name << ", seed " << seed;
      }
    }
  }
}

TEST(Encode, VanishingValuesBecomeZero) {
  for (const WeightType type : quantized_types_with_encoders()) {
    for (const float scale : {0.0F, 1e-42F, 1e-37F, 1e-20F}) {
      std::vector<float> values = bell_shaped_weights(256);
      for (float& value : values) value *= scale;
      EXPECT_EQ(after_encoding(type, values), std::vector<float>(256)) << info(type).name;
    }
  }
}

TEST(Encode, AValueBeyondTheRangeIsNotHidden) {
  using Limits = std::numeric_limits<float>;
  for (const WeightType type : quantized_types_with_encoders()) {
    for (const float bad : {Limits::quiet_NaN(), Limits::infinity(), Limits::lowest(), 1e12F}) {
      std::vector<float> values = bell_shaped_weights(256);
      values[77] = bad;
      EXPECT_FALSE(std::isfinite(after_encoding(type, values)[77])) << info(type).name << bad;
    }
  }
}

}  // namespace
}  // namespace caravan
