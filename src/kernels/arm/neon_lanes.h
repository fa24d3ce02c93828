#pragma once

#include <arm_neon.h>

#include "kernels/vector/lanes.h"

namespace caravan::vector {

/// What all 64-bit Arm processors share. `V` only keeps the copies apart.
template <class V>
struct NeonLanes : Lanes<4> {
  static constexpr int float_sums = 16;
  static constexpr int float_rows = 4;
  static constexpr uint32_t byte_zero = 0;

  static Floats fma(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }

  static Floats load_f16(const void* from) { return vcvt_f32_f16(load<float16x4_t>(from)); }
  static Words load_u16(const void* from) { return vmovl_u16(load<uint16x4_t>(from)); }
  static Ints load_i8(const void* from) {
    return vmovl_s16(vget_low_s16(vmovl_s8(as<int8x8_t>(vdup_n_s32(load<int32_t>(from))))));
  }
  static void store_f16(void* to, Floats values) { store(to, vcvt_f16_f32(values)); }
  static void store_i8(void* to, Ints values) {
    const int16x4_t shorts = vmovn_s32(values);
    store(to, vget_lane_s32(as<int32x2_t>(vmovn_s16(vcombine_s16(shorts, shorts))), 0));
  }

  static Words shuffle_bytes(Words bytes, Words indices) {
    return as<Words>(vqtbl1q_u8(as<uint8x16_t>(bytes), as<uint8x16_t>(indices)));
  }
  template <int size>
  static Words look_up_pairs(const uint16_t* table, Words indices) {
    return look_up_one_by_one(table, indices);
  }
};

}  // namespace caravan::vector
