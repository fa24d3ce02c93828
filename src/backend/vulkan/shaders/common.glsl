// What every shader starts with: the node's buffers, and its task.

#extension GL_EXT_control_flow_attributes : require
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_arithmetic : require
#endif

#include "backend/vulkan/shaders/parameters.h"

layout(local_size_x = threads) in;

#ifndef WORK_ACCESS
#define WORK_ACCESS
#endif
layout(binding = 0) WORK_ACCESS buffer WorkWords { uint work_words[]; };
layout(binding = 0) WORK_ACCESS buffer WorkQuads { uvec4 work_quads[]; };
layout(binding = 1) readonly restrict buffer VectorFloats { float vector_floats[]; };
layout(binding = 1) readonly restrict buffer VectorQuads { vec4 vector_quads[]; };

#ifndef SLAB_ACCESS
#define SLAB_ACCESS readonly restrict
#endif
layout(binding = 2) SLAB_ACCESS buffer SlabWords { uint slab_words[]; };
layout(binding = 2) SLAB_ACCESS buffer SlabPairs { uvec2 slab_pairs[]; };
layout(binding = 2) SLAB_ACCESS buffer SlabQuads { uvec4 slab_quads[]; };

#define thread gl_LocalInvocationID.x

// A dimension of the grid may be limited to 65,535 workgroups.
uint task_index() { return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x; }

uint ceil_div(uint a, uint b) { return (a + b - 1) / b; }

bool exists(View view) { return view.block_stride != 0; }
uint item_at(View view, uint block, uint row) {
  return view.start + block * view.block_stride + row * view.row_stride;
}
uint value_at(View view, uint index, uint row) {
  return item_at(view, index / 32, row) + index % 32;
}

float load(uint at) { return uintBitsToFloat(work_words[at]); }
vec4 load4(uint at) { return uintBitsToFloat(work_quads[at / 4]); }
void store(uint at, float value) { work_words[at] = floatBitsToUint(value); }
void store4(uint at, vec4 values) { work_quads[at / 4] = floatBitsToUint(values); }

float not_a_number() { return uintBitsToFloat(0x7FC00000u); }

vec4 halves_of(uvec2 pair) { return vec4(unpackHalf2x16(pair.x), unpackHalf2x16(pair.y)); }

vec4 bytes_of(uint word) {
  return vec4(ivec4(uvec4(word) << uvec4(24, 16, 8, 0)) >> 24);
}
uint word_of(uvec4 bytes) {
  const uvec4 placed = (bytes & 0xFFu) << uvec4(0, 8, 16, 24);
  return placed.x | placed.y | placed.z | placed.w;
}

// Magnitudes order as their bits do, with NaN on top, whereas max() may drop a NaN.
uint largest_magnitude(uint so_far, vec4 values) {
  const uvec4 bits = floatBitsToUint(values) & 0x7FFFFFFFu;
  return max(max(so_far, max(bits.x, bits.y)), max(bits.z, bits.w));
}

// A word that orders as the float does.
uint rank_of(float value) {
  const uint bits = floatBitsToUint(value);
  return bits >= 0x80000000u ? ~bits : bits | 0x80000000u;
}
float ranked_value(uint rank) {
  return uintBitsToFloat(rank >= 0x80000000u ? rank & 0x7FFFFFFFu : ~rank);
}

// limit · tanh(x / limit), which some drivers' tanh() would overflow.
vec4 soft_cap(vec4 x, float limit) {
  const vec4 decay = exp(abs(x) * (-2 / limit));
  const vec4 capped = (1 - decay) / (1 + decay) * limit;
  return mix(capped, -capped, lessThan(x, vec4(0)));
}

// Writes an `ActivationBlock`.
void store_quantized(uint at, vec4 values[8]) {
  uint bits = 0;
  [[unroll]] for (uint i = 0; i < 8; ++i) bits = largest_magnitude(bits, values[i]);
  const float largest = uintBitsToFloat(bits);
  const bool finite = bits < 0x7F800000u;
  const bool usable = finite && largest >= 1e-30;
  const float factor = 127 / largest;
  uvec4 codes[2];
  int sums[2] = {0, 0};
  [[unroll]] for (uint i = 0; i < 8; ++i) {
    const ivec4 quad = usable ? ivec4(roundEven(values[i] * factor)) : ivec4(0);
    codes[i / 4][i % 4] = word_of(uvec4(quad));
    sums[i / 4] += quad.x + quad.y + quad.z + quad.w;
  }
  const float scale = usable ? largest / 127 : finite ? 0 : not_a_number();
  const int sum = sums[0] + sums[1];
  work_quads[at / 4] = codes[0];
  work_quads[at / 4 + 1] = codes[1];
  work_quads[at / 4 + 2] = uvec4(floatBitsToUint(vec2(scale, scale * sum)), -sum, -sums[0]);
}
