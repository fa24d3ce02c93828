#version 450
// Joins the parts of an attention that was divided along the positions, and quantizes the result if
// that is next. A workgroup has four blocks of one token, and each thread one value.

#include "backend/vulkan/shaders/common.glsl"

layout(push_constant) uniform Parameters { MergeParameters p; };

shared float merged[threads];

float merge(uint token, uint head, uint dimension) {
  const uint stride = p.head_size + 4;
  const uint item = token * (p.end_head - p.first_head) + head - p.first_head;
  const uint first = p.partials + item * p.parts * stride;
  float maximum = load(first + p.head_size);
  for (uint part = 1; part < p.parts; ++part) {
    maximum = max(maximum, load(first + part * stride + p.head_size));
  }
  float sum = 0;
  float value = 0;
  for (uint part = 0; part < p.parts; ++part) {
    const vec4 tail = load4(first + part * stride + p.head_size);
    const float weight = exp(tail.x - maximum);
    sum += weight * tail.y;
    value += weight * load(first + part * stride + dimension);
  }
  return value / sum;
}

void main() {
  const uint task = task_index();
  if (task >= p.tasks) return;
  const uint token = task % p.tokens;
  const uint index = p.first_block * 32 + task / p.tokens * threads + thread;
  const uint head = index / p.head_size;
  const bool works = index / 32 < p.end_block;
  merged[thread] = head < p.end_head ? merge(token, head, index % p.head_size) : 0;
  if (works && exists(p.floats)) store(value_at(p.floats, index, token), merged[thread]);
  barrier();
  if (!works || !exists(p.quantized) || thread % 32 != 0) return;
  vec4 values[8];
  [[unroll]] for (uint i = 0; i < 32; ++i) values[i / 4][i % 4] = merged[thread + i];
  store_quantized(item_at(p.quantized, index / 32, token), values);
}
