#version 450
// `AddScaled`, and the sum of each token's experts. A thread has four values.

#include "backend/vulkan/shaders/common.glsl"

layout(push_constant) uniform Parameters { AddParameters p; };

void main() {
  const uint item = task_index() * (threads / 8) + thread / 8;
  if (item >= p.blocks * p.rows) return;
  const uint block = p.first_block + item / p.rows;
  const uint row = item % p.rows;
  const uint within = thread % 8 * 4;
  vec4 sum = load4(item_at(p.result, block, row) + within);
  for (uint i = row * p.row_slots; i < (row + 1) * p.row_slots; ++i) {
    const uint slot = p.slots == absent ? i : work_words[p.slots + i];
    sum += load4(item_at(p.source, block, slot) + within) * load(p.factors + slot);
  }
  store4(item_at(p.result, block, row) + within, sum);
}
