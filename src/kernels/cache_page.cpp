#include "kernels/cache_page.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "quant/half.h"

namespace caravan {
namespace {

constexpr uint8_t fp8_nan = 0x7F;

// Where one position's key or value lies in a page.
struct PageVector {
  uint32_t first_byte;
  uint32_t stride_bytes;
  uint32_t first_scale_byte;

  uint32_t element(uint32_t dimension) const { return first_byte + dimension * stride_bytes; }
  uint32_t scale(uint32_t dimension) const {
    return first_scale_byte + dimension / block_size * page_positions * 2;
  }
};

PageVector key_place(CacheShape shape, uint32_t slot) {
  return {slot * shape.element_bytes(), page_positions * shape.element_bytes(),
          shape.key_scales_offset() + 2 * slot};
}

PageVector value_place(CacheShape shape, uint32_t slot) {
  return {shape.values_offset() + slot * shape.head_size * shape.element_bytes(),
          shape.element_bytes(), shape.value_scales_offset() + 2 * slot};
}

template <class T>
void put(std::byte* at, T value) {
  std::memcpy(at, &value, sizeof value);
}

template <class T>
T get(const std::byte* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

uint16_t saturated_f16(float value) {
  return f32_to_f16(std::clamp(value, -largest_f16, largest_f16));
}

void store_q8_block(const float* values, uint32_t begin, uint32_t end, PageVector place,
                    std::byte* page) {
  // Magnitudes order as their bits do, with NaN on top, so one reaches the scale.
  uint32_t largest = 0;
  for (uint32_t i = begin; i < end; ++i) {
    largest = std::max(largest, std::bit_cast<uint32_t>(std::fabs(values[i])));
  }
  const uint16_t half = saturated_f16(std::bit_cast<float>(largest) / 127);
  put(page + place.scale(begin), half);
  const float scale = f16_to_f32(half);
  constexpr float rounder = 0x1.8p23F;
  for (uint32_t i = begin; i < end; ++i) {
    const float code = scale > 0 ? std::clamp(values[i] / scale, -127.0F, 127.0F) : 0;
    put(page + place.element(i), static_cast<int8_t>(code + rounder - rounder));
  }
}

void store_vector(CacheShape shape, const float* values, PageVector place, std::byte* page) {
  const auto store_each = [&](auto convert) {
    for (uint32_t i = 0; i < shape.head_size; ++i) put(page + place.element(i), convert(values[i]));
  };
  switch (shape.type) {
    case CacheType::f32: return store_each([](float value) { return value; });
    case CacheType::f16: return store_each(saturated_f16);
    case CacheType::fp8: return store_each(f32_to_fp8);
    case CacheType::q8:
      for (uint32_t i = 0; i < shape.head_size; i += block_size) {
        store_q8_block(values, i, std::min(i + block_size, shape.head_size), place, page);
      }
  }
}

float load_element(CacheType type, const std::byte* page, PageVector place, uint32_t dimension) {
  const std::byte* at = page + place.element(dimension);
  switch (type) {
    case CacheType::f32: return get<float>(at);
    case CacheType::f16: return f16_to_f32(get<uint16_t>(at));
    case CacheType::fp8: return fp8_to_f32(get<uint8_t>(at));
    case CacheType::q8: break;
  }
  return static_cast<float>(get<int8_t>(at)) *
         f16_to_f32(get<uint16_t>(page + place.scale(dimension)));
}

}  // namespace

uint8_t f32_to_fp8(float value) {
  if (std::isnan(value)) return fp8_nan;
  const uint32_t sign = std::bit_cast<uint32_t>(value) >> 24 & 0x80;
  const float magnitude = std::min(std::fabs(value), largest_fp8);
  const auto bits = std::bit_cast<uint32_t>(magnitude);
  // Floats near 2^14 lie 2^-9 apart, as the subnormal codes do, so that sum does their rounding.
  const uint32_t code = magnitude < 0x1p-6F
                            ? std::bit_cast<uint32_t>(magnitude + 0x1p14F) & 15
                            : (bits - (120U << 23) + 0x7FFFF + (bits >> 20 & 1)) >> 20;
  return static_cast<uint8_t>(sign | code);
}

float fp8_to_f32(uint8_t code) {
  if ((code & 0x7F) == fp8_nan) return std::numeric_limits<float>::quiet_NaN();
  return f16_to_f32(static_cast<uint16_t>((code & 0x80) << 8 | (code & 0x7F) << 7)) * 256;
}

void store_in_page(CacheShape shape, const float* key, const float* value, uint32_t slot,
                   std::byte* page) {
  store_vector(shape, key, key_place(shape, slot), page);
  store_vector(shape, value, value_place(shape, slot), page);
}

float cached_key(CacheShape shape, const std::byte* page, uint32_t slot, uint32_t dimension) {
  return load_element(shape.type, page, key_place(shape, slot), dimension);
}

float cached_value(CacheShape shape, const std::byte* page, uint32_t slot, uint32_t dimension) {
  return load_element(shape.type, page, value_place(shape, slot), dimension);
}

}  // namespace caravan
