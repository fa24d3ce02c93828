#version 450
// Any run of `Weigh` or `LayerNorm`, `Quantize` and `InverseRms`. A workgroup has a row, and each
// thread whole blocks of it.

#include "backend/vulkan/shaders/common.glsl"
#include "backend/vulkan/shaders/sum.glsl"

layout(push_constant) uniform Parameters { NormParameters p; };

float inverse_rms(float squares) {
  return inversesqrt(workgroup_sum(squares) / p.values_in_row + p.epsilon);
}

// The mean, and 1 over the deviation.
vec2 moments(uint row) {
  float sum = 0;
  for (uint i = 4 * thread; i < p.values_in_row; i += 4 * threads) {
    sum += dot(load4(value_at(p.source, i, row)), vec4(1));  // Padding is zeros.
  }
  const float mean = workgroup_sum(sum) / p.values_in_row;
  float squares = 0;
  for (uint i = 4 * thread; i < p.values_in_row; i += 4 * threads) {
    const vec4 centred = mix(vec4(0), load4(value_at(p.source, i, row)) - mean,
                             lessThan(i + uvec4(0, 1, 2, 3), uvec4(p.values_in_row)));
    squares += dot(centred, centred);
  }
  return vec2(mean, inverse_rms(squares));
}

// Returns its sum of squares.
float pass_block(uint block, uint row, vec2 shape) {
  vec4 values[8];
  float squares = 0;
  [[unroll]] for (uint i = 0; i < 8; ++i) {
    values[i] = load4(item_at(p.source, block, row) + 4 * i);
    squares += dot(values[i], values[i]);
  }
  if (p.weights != absent) {
    [[unroll]] for (uint i = 0; i < 8; ++i) {
      values[i] = (values[i] - shape.x) * shape.y * vector_quads[(p.weights + 32 * block) / 4 + i];
    }
  }
  if (p.bias != absent) {
    [[unroll]] for (uint i = 0; i < 8; ++i) values[i] += vector_quads[(p.bias + 32 * block) / 4 + i];
  }
  if (exists(p.floats)) {
    [[unroll]] for (uint i = 0; i < 8; ++i) store4(item_at(p.floats, block, row) + 4 * i, values[i]);
  }
  if (exists(p.quantized)) store_quantized(item_at(p.quantized, block, row), values);
  if (exists(p.squares)) store(item_at(p.squares, block, row), squares);
  return squares;
}

void main() {
  const uint row = task_index();
  if (row >= p.tasks) return;
  const vec2 shape = p.bias != absent ? moments(row) : vec2(0, 1);
  float squares = 0;
  for (uint block = p.first_block + thread; block < p.end_block; block += threads) {
    squares += exists(p.source) ? pass_block(block, row, shape) : load(item_at(p.squares, block, row));
  }
  if (p.factors == absent) return;
  const float factor = inverse_rms(squares);
  if (thread == 0) store(p.factors + row, factor);
}
