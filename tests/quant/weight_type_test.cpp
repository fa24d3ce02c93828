#include "quant/weight_type.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <limits>
#include <nlohmann/json.hpp>
#include <vector>

#include "base/mix.h"
#include "quant/block_fields.h"

namespace caravan {
namespace {

// The inputs and the digest are those of tests/oracles/weight_types.py.
constexpr size_t seeded_value_count = 1 << 18;

uint64_t digest_of(std::span<const std::byte> bytes) {
  uint64_t sum = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    sum += mix64(mix64(i) ^ std::to_integer<uint64_t>(bytes[i]));
  }
  return sum;
}

nlohmann::json gguf_package_facts() {
  return nlohmann::json::parse(std::ifstream("tests/expected/weight_types.json"));
}

TEST(WeightType, TableIsInOrderAndAgreesWithTheGgufPackage) {
  const auto facts = gguf_package_facts();
  for (const WeightTypeInfo& type : weight_types()) {
    SCOPED_TRACE(type.name);
    EXPECT_EQ(&info(type.type), &type);
    ASSERT_EQ(type.gguf_id.has_value(), facts.contains(type.name));
    if (!type.gguf_id) continue;
    const auto& expected = facts.at(std::string(type.name));
    EXPECT_EQ(*type.gguf_id, expected["id"]);
    EXPECT_EQ(type.block_values, expected["values"]);
    EXPECT_EQ(type.block_bytes, expected["bytes"]);
  }
}

TEST(WeightType, RandomBytesDecodeExactlyAsInTheGgufPackage) {
  const auto facts = gguf_package_facts();
  for (const WeightTypeInfo& type : weight_types()) {
    if (!type.gguf_id) continue;
    std::vector<std::byte> stored(stored_bytes(type.type, seeded_value_count));
    for (size_t i = 0; i < stored.size(); ++i) stored[i] = static_cast<std::byte>(mix64(i));
    std::vector<float> values(seeded_value_count);
    decode_weights(type.type, stored, values);
    for (float& value : values) {
      if (std::isnan(value)) value = std::numeric_limits<float>::quiet_NaN();
    }
    EXPECT_EQ(digest_of(std::as_bytes(std::span(values))),
              facts.at(std::string(type.name)).at("decoded"))
        << type.name;
  }
}

TEST(WeightType, PlainTypesEncodeExactlyAsInTheGgufPackage) {
  const auto facts = gguf_package_facts();
  std::vector<float> values(seeded_value_count);
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<float>(static_cast<int16_t>(mix64(i))) / 30000;
  }
  for (const WeightTypeInfo& type : weight_types()) {
    if (type.encode == nullptr || type.block_values > 32) continue;
    std::vector<std::byte> stored(stored_bytes(type.type, values.size()));
    encode_weights(type.type, values, stored);
    EXPECT_EQ(digest_of(stored), facts.at(std::string(type.name)).at("encoded")) << type.name;
  }
}

/// Decodes a block of `header` and then bytes whose low nibble counts up and whose high one down.
std::vector<float> decode_ramp(WeightType type, uint32_t header) {
  std::vector<std::byte> block(info(type).block_bytes);
  store_field(header, block.data());
  for (size_t i = 0; i + 4 < block.size(); ++i) {
    block[4 + i] = static_cast<std::byte>(i % 16 | (15 - i % 16) << 4);
  }
  std::vector<float> values(info(type).block_values);
  decode_weights(type, block, values);
  return values;
}

TEST(WeightType, OtherEnginesTypesDecodeAsDocumented) {
  const auto code = [](size_t i) { return static_cast<float>(i % 32 < 16 ? i % 16 : 15 - i % 16); };
  for (const WeightType type : {WeightType::q4_z32, WeightType::q4_z128}) {
    const auto values = decode_ramp(type, f32_to_f16(0.25F) | f32_to_f16(3) << 16);
    for (size_t i = 0; i < values.size(); ++i) EXPECT_EQ(values[i], (code(i) - 3) / 4) << i;
  }
  const auto values = decode_ramp(WeightType::q4_f32, std::bit_cast<uint32_t>(0.1F));
  for (size_t i = 0; i < values.size(); ++i) EXPECT_EQ(values[i], (code(i) - 8) * 0.1F) << i;
}

}  // namespace
}  // namespace caravan
