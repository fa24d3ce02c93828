#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "quant/block_fields.h"
#include "quant/encode.h"

// These types round as GGUF's reference encoders do, so the bytes are the same.

namespace caravan {
namespace {

using PlainCodes = std::array<uint8_t, 32>;

/// The first value of the greatest magnitude, with its sign; NaN if there is one.
float extreme_value(const float* values) {
  const auto magnitude = [&](size_t i) { return std::bit_cast<int32_t>(values[i]) & 0x7FFFFFFF; };
  int32_t greatest = 0;
  for (size_t i = 0; i < 32; ++i) greatest = std::max(greatest, magnitude(i));
  size_t index = 0;
  while (magnitude(index) != greatest) ++index;
  return values[index];
}

/// Zero where there is no finite reciprocal: such a scale is stored as zero anyway.
float reciprocal_or_zero(float scale) { return std::isnormal(scale) ? 1 / scale : 0; }

/// `(value − origin) / scale + bias`, rounded down, at most `highest`.
PlainCodes plain_codes(const float* values, float origin, float scale, float bias, int highest) {
  PlainCodes codes{};
  if (!std::isfinite(scale)) return codes;
  const float inverse = reciprocal_or_zero(scale);
  for (size_t i = 0; i < 32; ++i) {
    const auto code = static_cast<int>((values[i] - origin) * inverse + bias);
    codes[i] = static_cast<uint8_t>(std::min(code, highest));
  }
  return codes;
}

/// Gives the extreme value code 0, the one without a counterpart beyond `zero`. Stores the scale.
PlainCodes encode_around_zero(const float* values, int zero, std::byte* block) {
  const float scale = extreme_value(values) / static_cast<float>(-zero);
  store_f16(scale, block);
  return plain_codes(values, 0, scale, static_cast<float>(zero) + 0.5F, 2 * zero - 1);
}

/// Spreads the codes from the least value to the greatest. Stores the scale and the least value.
PlainCodes encode_from_least(const float* values, int highest, std::byte* block) {
  const auto [least, greatest] = std::ranges::minmax(std::span(values, 32));
  const float extreme = extreme_value(values);
  const float scale =
      std::isfinite(extreme) ? (greatest - least) / static_cast<float>(highest) : extreme;
  store_f16(scale, block);
  store_f16(least, block + 2);
  return plain_codes(values, least, scale, 0.5F, highest);
}

void store_four_bits(const PlainCodes& codes, std::byte* at) {
  BitPlanes<4, 16>::store(codes.data(), 32, 0, at);
}

void store_five_bits(const PlainCodes& codes, std::byte* at) {
  BitPlanes<1>::store(codes.data(), 32, 4, at);
  store_four_bits(codes, at + 4);
}

}  // namespace

void encode_q4_0(const float* values, std::byte* block) {
  store_four_bits(encode_around_zero(values, 8, block), block + 2);
}

void encode_q4_1(const float* values, std::byte* block) {
  store_four_bits(encode_from_least(values, 15, block), block + 4);
}

void encode_q5_0(const float* values, std::byte* block) {
  store_five_bits(encode_around_zero(values, 16, block), block + 2);
}

void encode_q5_1(const float* values, std::byte* block) {
  store_five_bits(encode_from_least(values, 31, block), block + 4);
}

void encode_q8_0(const float* values, std::byte* block) {
  const float scale = std::fabs(extreme_value(values)) / 127;
  store_f16(scale, block);
  std::array<int8_t, 32> codes{};
  if (std::isfinite(scale)) {
    const float inverse = reciprocal_or_zero(scale);
    for (size_t i = 0; i < 32; ++i) {
      // std::round in a form that vectorizes: adding a whole half would round 0.49999997 up.
      const float scaled = values[i] * inverse;
      codes[i] = static_cast<int8_t>(scaled + std::copysign(0.49999997F, scaled));
    }
  }
  store_field(codes, block + 2);
}

}  // namespace caravan
