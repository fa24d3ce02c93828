#version 450
// Reads a buffer and does nothing else, to show the memory's bandwidth.

#include "backend/vulkan/shaders/common.glsl"

layout(push_constant) uniform Parameters { ProbeParameters p; };

void main() {
  const uint task = task_index();
  if (task >= p.tasks) return;
  uvec4 seen = uvec4(0);
  for (uint i = 0; i < p.quads_each; ++i) {
    seen ^= slab_quads[(task * p.quads_each + i) * threads + thread];
  }
  // All but never so, which the compiler cannot know.
  if (seen == uvec4(0x9E3779B9u)) work_words[0] = 0;
}
