#include "kernels/arm/dot_lanes.h"
#include "kernels/arm/neon_table.h"

namespace caravan {
namespace vector {
namespace {

// `smmla` multiplies eight columns of two tokens by two rows: twice the work of `sdot`. In a batch,
// a vector of sums is two rows of the first token, then the same two of the second.
struct NeonI8mm : DotLanes<NeonI8mm> {
  static constexpr int row_vectors = 2;

  template <class Vector>
  static Vector pair(Vector a, Vector b, int i) {
    const auto x = as<uint64x2_t>(a);
    const auto y = as<uint64x2_t>(b);
    return as<Vector>(i == 0 ? vzip1q_u64(x, y) : vzip2q_u64(x, y));
  }
  static Words pair_quads(Words a, Words b, int i) {
    return i == 0 ? vzip1q_u32(a, b) : vzip2q_u32(a, b);
  }

  static void add_products(Ints* sums, const Words* codes, const Words* activations) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      sums[i % 2] =
          vmmlaq_s32(sums[i % 2], as<int8x16_t>(activations[i / 2]), as<int8x16_t>(codes[i]));
    }
  }
};

}  // namespace
}  // namespace vector

extern constinit const KernelSet neon_i8mm_kernels = vector::neon_table<vector::NeonI8mm>();

}  // namespace caravan
