#version 450
// Any run of `NormalizeHeads` and `Rotate`, and for keys their way into the cache together with the
// values. A workgroup has one head of one token, and each thread four of its dimensions.

#define SLAB_ACCESS
#include "backend/vulkan/shaders/common.glsl"
#include "backend/vulkan/shaders/cache.glsl"
#include "backend/vulkan/shaders/sum.glsl"

layout(push_constant) uniform Parameters { HeadsParameters p; };

shared float unturned[head_size];
shared uvec2 magnitudes[head_quads];

// The code of a small float, rounded to nearest even and saturated. Drivers round packHalf2x16()
// as they like.
uint small_float(float value, uint mantissa_bits, uint bias, float largest, uint sign_bit) {
  const uint bits = floatBitsToUint(value) & 0x7FFFFFFFu;
  if (bits > 0x7F800000u) return sign_bit - 1;
  const uint held = min(bits, floatBitsToUint(largest));
  const uint dropped = 23 - mantissa_bits;
  const uint code =
      held < (128 - bias) << 23
          ? uint(roundEven(uintBitsToFloat(held) * float(1u << bias - 1 + mantissa_bits)))
          : held - (127 - bias << 23) + (1u << dropped - 1) - 1 + (held >> dropped & 1) >> dropped;
  return floatBitsToUint(value) >= 0x80000000u ? code | sign_bit : code;
}

uint to_f16(float value) { return small_float(value, 10, 15, 65504, 0x8000); }
uint to_fp8(float value) { return small_float(value, 3, 7, 448, 0x80); }

void store_quad(uint at, vec4 x, float scale) {
  if (cache_type == cache_f32) {
    slab_quads[at / 4] = floatBitsToUint(x);
  } else if (cache_type == cache_f16) {
    slab_pairs[at / 2] = uvec2(to_f16(x.x) | to_f16(x.y) << 16, to_f16(x.z) | to_f16(x.w) << 16);
  } else if (cache_type == cache_fp8) {
    slab_words[at] = word_of(uvec4(to_fp8(x.x), to_fp8(x.y), to_fp8(x.z), to_fp8(x.w)));
  } else {
    slab_words[at] = scale > 0 ? word_of(uvec4(ivec4(roundEven(clamp(x / scale, -127, 127))))) : 0;
  }
}

// Those of the thread's block of the key and of the value, as two f16.
uint q8_scales(vec4 key, vec4 value) {
  if (thread < head_quads) {
    magnitudes[thread] = uvec2(largest_magnitude(0, key), largest_magnitude(0, value));
  }
  barrier();
  uvec2 largest = uvec2(0);
  for (uint i = thread / 8 * 8; i < min(thread / 8 * 8 + 8, head_quads); ++i) {
    largest = max(largest, magnitudes[i]);
  }
  const vec2 scales = uintBitsToFloat(largest) / 127;
  return to_f16(scales.x) | to_f16(scales.y) << 16;
}

vec4 rotated(vec4 x, uint token) {
  if (thread < head_quads) {
    [[unroll]] for (uint i = 0; i < 4; ++i) unturned[4 * thread + i] = x[i];
  }
  barrier();
  const uint angles = item_at(p.angles, 0, token);
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const uint index = 4 * thread + i;
    if (index < 2 * p.pairs) {
      const bool second = index >= p.pairs;
      const uint pair = second ? index - p.pairs : index;
      const float partner = second ? unturned[pair] : -unturned[pair + p.pairs];
      x[i] = x[i] * load(angles + pair) + partner * load(angles + p.pairs + pair);
    }
  }
  return x;
}

void main() {
  const uint task = task_index();
  if (task >= p.tasks) return;
  const uint token = task / p.heads;
  const uint head = p.first_head + task % p.heads;
  const bool works = thread < head_quads;
  const uint quad = min(thread, head_quads - 1);
  const uint index = head * head_size + 4 * quad;

  vec4 x = works ? load4(value_at(p.source, index, token)) : vec4(0);
  if (p.weights != absent) {
    x *= inversesqrt(workgroup_sum(dot(x, x)) / head_size + p.epsilon);
    x *= vector_quads[p.weights / 4 + quad];
  }
  if (exists(p.angles)) x = rotated(x, token);
  if (!exists(p.values)) {
    if (works) store4(value_at(p.source, index, token), x);
    return;
  }

  const vec4 value = load4(value_at(p.values, index, token));
  const uint scales = cache_type == cache_q8 ? q8_scales(x, value) : 0;
  if (!works) return;
  const uint position = token_entry(p.cache, token).position;
  const uint page = page_at(p.cache, page_table_of(p.cache, token), head, position);
  const uint slot = position % 32;
  store_quad(page + quad_at(0, slot, quad), x, unpackHalf2x16(scales).x);
  store_quad(page + quad_at(1, slot, quad), value, unpackHalf2x16(scales).y);
  if (cache_type == cache_q8 && quad % 8 == 0) slab_words[page + scales_at(slot, quad)] = scales;
}
