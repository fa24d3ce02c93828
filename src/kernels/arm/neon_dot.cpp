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
    unroll<4>([&](auto quad) {
      sums[0] = add_quad<quad>(sums[0], codes[quad], activations[0]);
      sums[1] = add_quad<quad>(sums[1], codes[quad], activations[1]);
    });
  }
};

}  // namespace
}  // namespace vector

extern constinit const KernelSet neon_dot_kernels = vector::neon_table<vector::NeonDot>();

}  // namespace caravan
