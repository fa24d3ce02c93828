#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <vector>

#include "quant/weight_type.h"

namespace caravan {

inline std::vector<float> random_floats(std::mt19937& random, size_t count, float spread = 1) {
  std::normal_distribution<float> normal(0, spread);
  std::vector<float> values(count);
  for (float& value : values) value = normal(random);
  return values;
}

/// `count` weights in any type. Quantized blocks are random bits, drawn again until their scales
/// are finite and moderate; with `extreme`, most bytes are those that give the largest codes.
inline std::vector<std::byte> random_stored_weights(std::mt19937& random, WeightType type,
                                                    size_t count, bool extreme = false) {
  const WeightTypeInfo& format = info(type);
  std::vector<std::byte> stored(stored_bytes(type, count));
  if (!format.quantized()) {
    encode_weights(type, random_floats(random, count), stored);
    return stored;
  }
  std::vector<float> values(format.block_values);
  for (size_t start = 0; start < stored.size(); start += format.block_bytes) {
    const auto block = std::span(stored).subspan(start, format.block_bytes);
    do {
      const uint32_t fill = std::array{0x00U, 0x7FU, 0x80U, 0xFFU}.at(random() % 4);
      for (std::byte& byte : block) {
        byte = static_cast<std::byte>(extreme && random() % 16 != 0 ? fill : random());
      }
      decode_weights(type, block, values);
    } while (!std::ranges::all_of(values, [](float value) { return std::fabs(value) < 1e8F; }));
  }
  return stored;
}

/// Equality that tells 0 from −0.
inline bool same_bits(std::span<const float> a, std::span<const float> b) {
  return std::ranges::equal(std::as_bytes(a), std::as_bytes(b));
}

}  // namespace caravan
