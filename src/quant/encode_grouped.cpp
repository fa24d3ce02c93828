#include <limits>
#include <span>

#include "quant/block_fields.h"
#include "quant/encode.h"
#include "quant/group_fitter.h"

// The K types are encoded in three stages. Each group gets the line that fits it best; the block's
// f16 scales follow from the largest of these; then each group takes the best multiples of those
// scales near its line.

namespace caravan {
namespace {

/// Tries spans from a little wider than a group's values to a little narrower.
template <class Fitter>
typename Fitter::Lines best_lines(const Fitter& fitter, std::span<const float> stretches) {
  auto best = fitter.refit(fitter.spanning(0));
  for (const float stretch : stretches) best.keep_better(fitter.refit(fitter.spanning(stretch)));
  best.keep_better(fitter.refit(best.lines));
  return best.lines;
}

/// A block's f16 scale, with the range of the integers that multiply it.
struct BlockScale {
  float unit;
  float lowest;
  float highest;

  /// The group of the greatest magnitude gets the multiplier of the greatest.
  BlockScale(std::span<const float> groups, float lowest_multiplier, float highest_multiplier)
      : lowest(lowest_multiplier), highest(highest_multiplier) {
    const float extreme = std::ranges::max(groups, {}, [](float x) { return std::fabs(x); });
    unit = f16_to_f32(f32_to_f16(extreme / (lowest < 0 ? lowest : highest)));
  }

  float multiplier(float value, float step = 0) const {
    return unit != 0 ? round_within(value / unit + step, lowest, highest) : 0;
  }

  /// For each group, the multiple that is `step` away from the nearest.
  template <class PerGroup>
  PerGroup multiples(PerGroup values, float step) const {
    for (float& value : values) value = unit * multiplier(value, step);
    return values;
  }
};

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

/// The inverse of `read_scales_and_minimums`, for the 12 bytes of multipliers.
void store_multipliers(const std::array<std::array<uint8_t, 8>, 2>& both, std::byte* packed) {
  for (size_t g = 0; g < 4; ++g) {
    packed[g] = static_cast<std::byte>(both[0][g] | both[0][g + 4] >> 4 << 6);
    packed[g + 4] = static_cast<std::byte>(both[1][g] | both[1][g + 4] >> 4 << 6);
    packed[g + 8] = static_cast<std::byte>((both[0][g + 4] & 15) | (both[1][g + 4] & 15) << 4);
  }
}

/// Stores the first 16 bytes of a Q4_K or Q5_K block, and returns its codes.
std::array<uint8_t, 256> encode_with_minimums(const float* values, float highest_code,
                                              std::byte* block) {
  const GroupFitter<8> fitter(values, 0, highest_code);
  constexpr std::array stretches = {-1.2F, -0.9F, -0.6F, -0.3F, 0.3F, 0.6F, 1.0F};
  const auto ideal = best_lines(fitter, stretches);
  const BlockScale scale(ideal.scale, 0, 63);
  const BlockScale minimum(ideal.minimum, 0, 63);
  const auto nearby = [&](float scale_step, float minimum_step) {
    return fitter.measure(
        {scale.multiples(ideal.scale, scale_step), minimum.multiples(ideal.minimum, minimum_step)});
  };
  // Half a step either way gives the multiples on both sides.
  auto best = nearby(-0.5F, -0.5F);
  best.keep_better(nearby(-0.5F, 0.5F));
  best.keep_better(nearby(0.5F, -0.5F));
  best.keep_better(nearby(0.5F, 0.5F));

  std::array<std::array<uint8_t, 8>, 2> multipliers{};
  for (size_t g = 0; g < 8; ++g) {
    multipliers[0][g] = static_cast<uint8_t>(scale.multiplier(best.lines.scale[g]));
    multipliers[1][g] = static_cast<uint8_t>(minimum.multiplier(best.lines.minimum[g]));
  }
  store_f16(fitter.finite() ? scale.unit : not_a_number, block);
  store_f16(minimum.unit, block + 2);
  store_multipliers(multipliers, block + 4);
  return fitter.codes(best.lines);
}

}  // namespace

void encode_q4_k(const float* values, std::byte* block) {
  BitPlanes<4, 32>::store(encode_with_minimums(values, 15, block).data(), 256, 0, block + 16);
}

void encode_q5_k(const float* values, std::byte* block) {
  const auto codes = encode_with_minimums(values, 31, block);
  BitPlanes<1, 32>::store(codes.data(), 256, 4, block + 16);
  BitPlanes<4, 32>::store(codes.data(), 256, 0, block + 48);
}

void encode_q6_k(const float* values, std::byte* block) {
  const GroupFitter<16> fitter(values, -32, 31);
  constexpr std::array stretches = {-0.6F, 0.6F, 1.2F, 1.8F, 2.4F, 3.0F, 3.6F};
  const auto ideal = best_lines(fitter, stretches);
  const BlockScale scale(ideal.scale, -128, 127);
  auto best = fitter.measure({scale.multiples(ideal.scale, -0.5F)});
  best.keep_better(fitter.measure({scale.multiples(ideal.scale, 0.5F)}));

  const auto codes = fitter.codes(best.lines);
  BitPlanes<4, 64>::store(codes.data(), 256, 0, block);
  BitPlanes<2, 32>::store(codes.data(), 256, 4, block + 128);
  for (size_t g = 0; g < 16; ++g) {
    store_field(static_cast<int8_t>(scale.multiplier(best.lines.scale[g])), block + 192 + g);
  }
  store_f16(fitter.finite() ? scale.unit : not_a_number, block + 208);
}

}  // namespace caravan
