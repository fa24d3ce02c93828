#include "kernels/arm/neon_lanes.h"
#include "kernels/vector/kernel_table.h"

namespace caravan {
namespace vector {
namespace {

// Raspberry Pi 5 and later: one instruction adds four products to each lane.
struct NeonDot : NeonLanes<NeonDot> {
  template <class Codes>
  class Dot {
   public:
    static constexpr int vectors = 2;
    static constexpr int tokens = 4;

    void start(Ints sum) { sum_ = sum; }
    template <int quad>
    void add(Words codes, const int8_t* activations, Constant<quad> /*quad*/) {
      sum_ = vdotq_laneq_s32(sum_, as<int8x16_t>(codes), vld1q_s8(activations + quad / 4 * 16),
                             quad % 4);
    }
    Ints total() const { return sum_; }

   private:
    Ints sum_;
  };
};

}  // namespace
}  // namespace vector

extern constinit const KernelSet neon_dot_kernels = vector::kernel_table<vector::NeonDot>();

}  // namespace caravan
