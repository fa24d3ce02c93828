#include <smmintrin.h>

#include "kernels/vector/kernel_table.h"
#include "kernels/x86/dots.h"
#include "quant/half.h"

namespace caravan {
namespace vector {
namespace {

struct Sse41 : Lanes<4> {
  static constexpr int float_sums = 4;
  static constexpr int float_rows = 2;
  static constexpr uint32_t byte_zero = 0;
  template <class Codes>
  using Dot = PairDot<Sse41, Codes>;

  // The product is exact in doubles. Rounding the sum twice, to a double and then to a float, can
  // only go wrong if the double lies exactly between two floats, or where floats are subnormal.
  static Floats fma(Floats a, Floats b, Floats c) {
    const auto upper = [](Floats x) { return _mm_cvtps_pd(_mm_movehl_ps(x, x)); };
    const __m128d low = _mm_cvtps_pd(a) * _mm_cvtps_pd(b) + _mm_cvtps_pd(c);
    const __m128d high = upper(a) * upper(b) + upper(c);
    const auto tails = as<Ints>(_mm_shuffle_ps(as<__m128>(low), as<__m128>(high), 0x88));
    const auto heads =
        as<Ints>(_mm_shuffle_ps(as<__m128>(low), as<__m128>(high), 0xDD)) & INT32_MAX;
    const Ints doubtful =
        ((tails & 0x1FFFFFFF) == 0x10000000) | ((heads > 0) & (heads < (1023 - 126) << 20));
    if (_mm_movemask_ps(as<__m128>(doubtful)) != 0) [[unlikely]] {
      return exact_fma(a, b, c);
    }
    return _mm_movelh_ps(_mm_cvtpd_ps(low), _mm_cvtpd_ps(high));
  }

  // Rounds the sum to an odd double if it is inexact, after which the second rounding is right.
  [[gnu::noinline, gnu::cold]] static Floats exact_fma(Floats a, Floats b, Floats c) {
    for (int i = 0; i < lanes; ++i) {
      const double product = static_cast<double>(a[i]) * b[i];
      const double sum = product + c[i];
      const double part = sum - product;
      const double lost = (product - (sum - part)) + (c[i] - part);
      auto bits = as<int64_t>(sum);
      if ((lost < 0 || lost > 0) && (bits & 1) == 0) bits += (lost > 0) == (sum > 0) ? 1 : -1;
      c[i] = static_cast<float>(as<double>(bits));
    }
    return c;
  }

  static Floats load_f16(const void* from) { return widen_f16_bits<Sse41>(load_u16(from)); }
  static Words load_u16(const void* from) {
    return as<Words>(_mm_cvtepu16_epi32(_mm_cvtsi64_si128(load<int64_t>(from))));
  }
  static Ints load_i8(const void* from) {
    return as<Ints>(_mm_cvtepi8_epi32(_mm_cvtsi32_si128(load<int32_t>(from))));
  }
  static void store_f16(uint16_t* to, Floats values) {
    for (int i = 0; i < lanes; ++i) to[i] = f32_to_f16(values[i]);
  }
  static void store_i8(void* to, Ints values) {
    const __m128i shorts = _mm_packs_epi32(as<__m128i>(values), as<__m128i>(values));
    store(to, _mm_cvtsi128_si32(_mm_packs_epi16(shorts, shorts)));
  }

  static Words shuffle_bytes(Words bytes, Words indices) {
    return as<Words>(_mm_shuffle_epi8(as<__m128i>(bytes), as<__m128i>(indices)));
  }
  template <int size>
  static Words look_up_pairs(const uint16_t* table, Words indices) {
    return look_up_one_by_one(table, indices);
  }

  static __m128i unsigned_pairs(Words codes, Ints activations) {
    return _mm_maddubs_epi16(as<__m128i>(codes), as<__m128i>(activations));
  }
  static __m128i signed_pairs(Words codes, Ints activations) {
    const auto weights = as<__m128i>(codes);
    return _mm_maddubs_epi16(_mm_abs_epi8(weights),
                             _mm_sign_epi8(as<__m128i>(activations), weights));
  }
  static Ints add_neighbours(Ints shorts) {
    return as<Ints>(_mm_madd_epi16(as<__m128i>(shorts), _mm_set1_epi16(1)));
  }
};

}  // namespace
}  // namespace vector

extern constinit const KernelSet sse41_kernels = vector::kernel_table<vector::Sse41>();

}  // namespace caravan
