#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/tile.h"

namespace caravan {

enum class CacheType : uint8_t {
  f32,
  f16,
  q8,   ///< int8, with an f16 scale for each 32 values of a head
  fp8,  ///< E4M3
};

inline constexpr uint32_t page_positions = 32;
inline constexpr uint32_t max_head_size = 512;
inline constexpr float largest_f16 = 65504;
inline constexpr float largest_fp8 = 448;
/// Values are read a whole block at a time, so a ragged head's last read runs past its page.
inline constexpr uint32_t cache_slack_bytes = 128;

/// A page holds 32 positions of one KV head: keys as [dimension][position], so that positions fill
/// the lanes when scoring, then values as [position][dimension]. For q8 the scales follow, each as
/// [block of dimensions][position].
struct CacheShape {
  CacheType type;
  uint32_t head_size;

  constexpr uint32_t element_bytes() const {
    return type == CacheType::f32 ? 4 : type == CacheType::f16 ? 2 : 1;
  }
  constexpr uint32_t head_blocks() const { return (head_size + block_size - 1) / block_size; }
  constexpr uint32_t scale_bytes() const {
    return type == CacheType::q8 ? head_blocks() * page_positions * 2 : 0;
  }
  constexpr uint32_t values_offset() const { return page_positions * head_size * element_bytes(); }
  constexpr uint32_t key_scales_offset() const { return 2 * values_offset(); }
  constexpr uint32_t value_scales_offset() const { return key_scales_offset() + scale_bytes(); }
  constexpr uint32_t page_bytes() const { return value_scales_offset() + scale_bytes(); }
};

/// Rounds to nearest even and saturates. A NaN stays one.
uint8_t f32_to_fp8(float value);
float fp8_to_f32(uint8_t code);

/// Stores one position. What is too large for the type saturates.
void store_in_page(CacheShape shape, const float* key, const float* value, uint32_t slot,
                   std::byte* page);

/// One element as attention sees it.
float cached_key(CacheShape shape, const std::byte* page, uint32_t slot, uint32_t dimension);
float cached_value(CacheShape shape, const std::byte* page, uint32_t slot, uint32_t dimension);

}  // namespace caravan
