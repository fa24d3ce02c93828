#include "kernels/vector/kernel_table.h"
#include "kernels/x86/avx2_lanes.h"
#include "kernels/x86/dots.h"

namespace caravan {
namespace vector {
namespace {

struct Avx2 : Avx2Lanes<Avx2> {
  static constexpr uint32_t byte_zero = 0;
  template <class Codes>
  using Dot = PairDot<Avx2, Codes>;

  static __m256i unsigned_pairs(Words codes, Ints activations) {
    return _mm256_maddubs_epi16(as<__m256i>(codes), as<__m256i>(activations));
  }
  // The weight's sign moves to the activation, which is never −128.
  static __m256i signed_pairs(Words codes, Ints activations) {
    const auto weights = as<__m256i>(codes);
    return _mm256_maddubs_epi16(_mm256_abs_epi8(weights),
                                _mm256_sign_epi8(as<__m256i>(activations), weights));
  }
  static Ints add_neighbours(Ints shorts) {
    return as<Ints>(_mm256_madd_epi16(as<__m256i>(shorts), _mm256_set1_epi16(1)));
  }
};

}  // namespace
}  // namespace vector

extern constinit const KernelSet avx2_kernels = vector::kernel_table<vector::Avx2>();

}  // namespace caravan
