#include "kernels/arm/neon_lanes.h"
#include "kernels/arm/neon_table.h"

namespace caravan {
namespace vector {
namespace {

// Raspberry Pi 3 and 4: products are summed in 16 bits for as long as they cannot overflow.
struct Neon : NeonLanes<Neon> {
  template <class Codes>
  class Dot {
    static constexpr int fitting = 32767 / (127 * Codes::largest);
    static constexpr int run = fitting >= Codes::quads ? Codes::quads : fitting;
    static constexpr bool folds_in_16_bits = fitting >= 2 * Codes::quads;

   public:
    static constexpr int vectors = run == Codes::quads ? 4 : 2;
    static constexpr int tokens = 2;

    void start(Ints sum) { start_ = sum; }

    template <int quad>
    void add(Words codes, const int8_t* activations, Constant<quad> /*quad*/) {
      const auto weights = as<int8x16_t>(codes);
      const auto repeated = as<int8x16_t>(vdupq_n_s32(load<int32_t>(activations + 4 * quad)));
      if constexpr (quad % run == 0) {
        low_ = vmull_s8(vget_low_s8(weights), vget_low_s8(repeated));
        high_ = vmull_high_s8(weights, repeated);
      } else {
        low_ = vmlal_s8(low_, vget_low_s8(weights), vget_low_s8(repeated));
        high_ = vmlal_high_s8(high_, weights, repeated);
      }
      if constexpr (!folds_in_16_bits && quad % run == run - 1) {
        low_pairs_ = quad < run ? vpaddlq_s16(low_) : vpadalq_s16(low_pairs_, low_);
        high_pairs_ = quad < run ? vpaddlq_s16(high_) : vpadalq_s16(high_pairs_, high_);
      }
    }

    Ints total() const {
      if constexpr (folds_in_16_bits) return vpadalq_s16(start_, vpaddq_s16(low_, high_));
      return vpaddq_s32(low_pairs_, high_pairs_) + start_;
    }

   private:
    Ints start_;
    int16x8_t low_, high_;  // Two rows each.
    int32x4_t low_pairs_, high_pairs_;
  };
};

}  // namespace
}  // namespace vector

extern constinit const KernelSet neon_kernels = vector::neon_table<vector::Neon>();

}  // namespace caravan
