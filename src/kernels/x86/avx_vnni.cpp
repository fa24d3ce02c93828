#include "kernels/vector/kernel_table.h"
#include "kernels/x86/avx2_lanes.h"
#include "kernels/x86/dots.h"

namespace caravan {
namespace vector {
namespace {

struct AvxVnni : Avx2Lanes<AvxVnni> {
  static constexpr uint32_t byte_zero = 128;
  template <class Codes>
  using Dot = VnniDot<AvxVnni, 2, 6>;

  static Ints add_quads(Ints sum, Words codes, Ints activations) {
    // GCC 12 surrounds the intrinsic with needless moves.
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(codes), "x"(activations));
    return sum;
  }
};

}  // namespace
}  // namespace vector

extern constinit const KernelSet avx_vnni_kernels = vector::kernel_table<vector::AvxVnni>();

}  // namespace caravan
