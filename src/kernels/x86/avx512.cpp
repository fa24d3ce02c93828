// GCC 12 warns of the undefined vectors inside its own intrinsics.
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>

#include "kernels/vector/kernel_table.h"
#include "kernels/x86/dots.h"

namespace caravan {
namespace vector {
namespace {

struct Avx512 : Lanes<16> {
  static constexpr int float_sums = 24;
  static constexpr int float_rows = 12;
  static constexpr uint32_t byte_zero = 128;
  template <class Codes>
  using Dot = VnniDot<Avx512, 2, 6>;

  static Floats fma(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }

  static Floats load_f16(const void* from) { return _mm512_cvtph_ps(load<__m256i>(from)); }
  static Words load_u16(const void* from) {
    return as<Words>(_mm512_cvtepu16_epi32(load<__m256i>(from)));
  }
  static Ints load_i8(const void* from) {
    return as<Ints>(_mm512_cvtepi8_epi32(load<__m128i>(from)));
  }
  static void store_f16(void* to, Floats values) {
    store(to, _mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
  }
  static void store_i8(void* to, Ints values) {
    store(to, _mm512_cvtepi32_epi8(as<__m512i>(values)));
  }

  static Words shuffle_bytes(Words bytes, Words indices) {
    return as<Words>(_mm512_shuffle_epi8(as<__m512i>(bytes), as<__m512i>(indices)));
  }

  // A tree of permutes and blends is quicker than a gather, even for 2,048 entries.
  template <int size>
  static Words look_up_pairs(const uint16_t* table, Words indices) {
    // Hidden, or the compiler loads the whole table ahead of the loop and spills it.
    if constexpr (size > 256) asm volatile("" : "+r"(table));
    const auto at = as<__m512i>(indices);
    if constexpr (size == 64) {
      return as<Words>(
          _mm512_permutex2var_epi16(load<__m512i>(table), at, load<__m512i>(table + 32)));
    } else {
      const __mmask32 upper = _mm512_test_epi16_mask(at, _mm512_set1_epi16(size / 2));
      return as<Words>(
          _mm512_mask_blend_epi16(upper, as<__m512i>(look_up_pairs<size / 2>(table, indices)),
                                  as<__m512i>(look_up_pairs<size / 2>(table + size / 2, indices))));
    }
  }

  static Ints add_quads(Ints sum, Words codes, Ints activations) {
    // GCC 12 surrounds the intrinsic with needless moves.
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(codes), "v"(activations));
    return sum;
  }
};

}  // namespace
}  // namespace vector

extern constinit const KernelSet avx512_kernels = vector::kernel_table<vector::Avx512>();

}  // namespace caravan
