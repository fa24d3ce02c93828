#pragma once

#include "kernels/arm/neon_lanes.h"
#include "kernels/arm/paired_product.h"

namespace caravan::vector {

/// Adds four codes times quad `quad` of the activations to each lane. Around the intrinsic, GCC 12
/// copies the sum from register to register.
template <int quad>
CARAVAN_INLINE Lanes<4>::Ints add_quad(Lanes<4>::Ints sum, Lanes<4>::Words codes,
                                       Lanes<4>::Words activations) {
  asm("sdot %0.4s, %1.16b, %2.4b[%c3]" : "+w"(sum) : "w"(codes), "w"(activations), "n"(quad));
  return sum;
}

/// What processors with `sdot` share.
template <class V>
struct DotLanes : NeonLanes<V> {
  /// More tokens share each widened f16. A Cortex-A53 would lose more by the extra loads.
  static constexpr int float_rows = 8;

  template <class Codes>
  class Dot {
   public:
    static constexpr int vectors = 2;
    static constexpr int tokens = 4;

    void start(Lanes<4>::Ints sum) { sum_ = sum; }
    template <int quad>
    void add(Lanes<4>::Words codes, const int8_t* activations, Constant<quad> /*quad*/) {
      sum_ = add_quad<quad % 4>(sum_, codes, load<Lanes<4>::Words>(activations + quad / 4 * 16));
    }
    Lanes<4>::Ints total() const { return sum_; }

   private:
    Lanes<4>::Ints sum_;
  };

  template <class Format>
  static void multiply_batch(const TileProduct& product) {
    multiply_in_pairs<V, Format>(product);
  }
};

}  // namespace caravan::vector
