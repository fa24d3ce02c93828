#pragma once

#include "kernels/arm/neon_lanes.h"
#include "kernels/arm/paired_product.h"

namespace caravan::vector {

/// What processors with `sdot` share: one instruction adds four products to each lane.
template <class V>
struct DotLanes : NeonLanes<V> {
  template <class Codes>
  class Dot {
   public:
    static constexpr int vectors = 2;
    static constexpr int tokens = 4;

    void start(int32x4_t sum) { sum_ = sum; }
    template <int quad>
    void add(uint32x4_t codes, const int8_t* activations, Constant<quad> /*quad*/) {
      sum_ = vdotq_laneq_s32(sum_, as<int8x16_t>(codes), vld1q_s8(activations + quad / 4 * 16),
                             quad % 4);
    }
    Lanes<4>::Ints total() const { return sum_; }

   private:
    int32x4_t sum_;
  };

  template <class Format>
  static void multiply_batch(const TileProduct& product) {
    multiply_in_pairs<V, Format>(product);
  }
};

}  // namespace caravan::vector
