#version 450
// `Dispatch`, `Reorder` and `KeepOutputs`. A thread moves a word.

#include "backend/vulkan/shaders/common.glsl"

layout(push_constant) uniform Parameters { CopyParameters p; };

void main() {
  const uint index = task_index() * threads + thread;
  const uint item = index / p.item_words;
  if (item >= p.blocks * p.rows) return;
  const uint word = index % p.item_words;
  const uint block = p.first_block + item / p.rows;
  const uint row = item % p.rows;
  const uint picked = p.picks == absent ? row : work_words[p.picks + row];
  uint from = item_at(p.source, block, picked) + word;
  if (p.order != absent) {
    // The order is a weight, and no weight may lead outside a buffer.
    const float place = vector_floats[p.order + 32 * block + word];
    from = value_at(p.source, place > 0 ? uint(min(place, p.last_value)) : 0, picked);
  }
  work_words[item_at(p.result, block, row) + word] = work_words[from];
}
