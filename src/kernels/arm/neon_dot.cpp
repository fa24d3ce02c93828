#include "kernels/arm/dot_lanes.h"
#include "kernels/arm/neon_table.h"

namespace caravan {
namespace vector {
namespace {

// Raspberry Pi 5. In a batch, a vector of sums is four rows of one token.
struct NeonDot : DotLanes<NeonDot> {
  static constexpr int row_vectors = 1;

  template <class Vector>
  static Vector pair(Vector a, Vector b, int i) {
    return i == 0 ? a : b;
  }
  static Words pair_quads(Words a, Words b, int i) { return pair(a, b, i); }

  static void add_products(Ints* sums, const Words* codes, const Words* activations) {
#pragma GCC unroll 2
    for (int i = 0; i < 2; ++i) {
      const auto token = as<int8x16_t>(activations[i]);
      sums[i] = vdotq_laneq_s32(sums[i], as<int8x16_t>(codes[0]), token, 0);
      sums[i] = vdotq_laneq_s32(sums[i], as<int8x16_t>(codes[1]), token, 1);
      sums[i] = vdotq_laneq_s32(sums[i], as<int8x16_t>(codes[2]), token, 2);
      sums[i] = vdotq_laneq_s32(sums[i], as<int8x16_t>(codes[3]), token, 3);
    }
  }
};

}  // namespace
}  // namespace vector

extern constinit const KernelSet neon_dot_kernels = vector::neon_table<vector::NeonDot>();

}  // namespace caravan
