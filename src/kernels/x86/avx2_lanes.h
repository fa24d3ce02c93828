#pragma once

#include <immintrin.h>

#include "kernels/vector/lanes.h"

namespace caravan::vector {

/// What AVX2 and AVX-VNNI share. `V` only keeps their copies apart.
template <class V>
struct Avx2Lanes : Lanes<8> {
  static constexpr int float_sums = 12;
  static constexpr int float_rows = 6;

  static Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }

  static Floats load_f16(const void* from) { return _mm256_cvtph_ps(load<__m128i>(from)); }
  static Words load_u16(const void* from) {
    return as<Words>(_mm256_cvtepu16_epi32(load<__m128i>(from)));
  }
  static Ints load_i8(const void* from) {
    return as<Ints>(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(load<int64_t>(from))));
  }
  static void store_f16(void* to, Floats values) {
    store(to, _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
  }
  static void store_i8(void* to, Ints values) {
    const auto wide = as<__m256i>(values);
    const __m128i shorts =
        _mm_packs_epi32(_mm256_castsi256_si128(wide), _mm256_extracti128_si256(wide, 1));
    store(to, _mm_cvtsi128_si64(_mm_packs_epi16(shorts, shorts)));
  }

  static Words shuffle_bytes(Words bytes, Words indices) {
    return as<Words>(_mm256_shuffle_epi8(as<__m256i>(bytes), as<__m256i>(indices)));
  }
  template <int size>
  static Words look_up_pairs(const uint16_t* table, Words indices) {
    const auto at = as<__m256i>(indices);
    return as<Words>(_mm256_set_m128i(look_up_one_by_one(table, _mm256_extracti128_si256(at, 1)),
                                      look_up_one_by_one(table, _mm256_castsi256_si128(at))));
  }
};

}  // namespace caravan::vector
