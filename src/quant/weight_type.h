#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace caravan {

/// How a row of weights is stored. Up to `iq3_s` these are GGUF's types, byte for byte.
enum class WeightType : uint8_t {
  f32,
  f16,
  bf16,
  q4_0,
  q4_1,
  q5_0,
  q5_1,
  q8_0,
  q2_k,
  q3_k,
  q4_k,
  q5_k,
  q6_k,
  iq4_nl,
  iq4_xs,
  mxfp4,
  tq1_0,
  tq2_0,
  iq1_s,
  iq1_m,
  iq2_xxs,
  iq2_xs,
  iq2_s,
  iq3_xxs,
  iq3_s,
  // These hold other engines' 4-bit weights without loss. Each 16 bytes of codes are as in Q4_0.
  q4_z32,   ///< f16 scale, f16 zero, 32 codes: scale·code − scale·zero. GPTQ and AWQ.
  q4_z128,  ///< The same with 128 codes.
  q4_f32,   ///< f32 scale, 32 codes: scale·(code − 8). MLC.
};

inline constexpr size_t weight_type_count = static_cast<size_t>(WeightType::q4_f32) + 1;
inline constexpr size_t max_block_values = 256;

/// One block of any quantized type in one common form, which the reference kernels multiply:
/// value i is `scales[g] * codes[i] - minimums[g]`, where g is i / `group_values`.
struct IntegerBlock {
  int8_t codes[max_block_values];  ///< A constant zero point is already subtracted.
  float scales[max_block_values / 16];
  float minimums[max_block_values / 16];  ///< Set only if the type `has_minimum`.
};

/// One row of the table of number formats.
struct WeightTypeInfo {
  WeightType type;
  std::string_view name;  ///< As people write it: "Q4_K".
  std::optional<uint32_t> gguf_id;
  uint32_t block_values;  ///< 1 for the float types.
  uint32_t block_bytes;
  uint32_t group_values;  ///< Values that share a scale: 16 or 32; 0 for the float types.
  bool has_minimum;
  /// Null for the float types.
  void (*unpack)(const std::byte* block, IntegerBlock& out);
  /// Stores `block_values` values, with the same result on every processor. Null if we only read
  /// it.
  void (*encode)(const float* values, std::byte* block);

  bool quantized() const { return unpack != nullptr; }
};

/// All rows, in the order of `WeightType`.
std::span<const WeightTypeInfo> weight_types();
inline const WeightTypeInfo& info(WeightType type) {
  return weight_types()[static_cast<size_t>(type)];
}

/// The size of `values` weights, which must be whole blocks.
inline uint64_t stored_bytes(WeightType type, uint64_t values) {
  return values / info(type).block_values * info(type).block_bytes;
}

/// Both take whole blocks, at any alignment.
void decode_weights(WeightType type, std::span<const std::byte> stored, std::span<float> values);
void encode_weights(WeightType type, std::span<const float> values, std::span<std::byte> stored);

}  // namespace caravan
