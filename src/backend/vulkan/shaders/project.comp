#version 450
// A `Project`. Eight threads cover the rows of a tile, and decode its weights in registers.
//
// With few tokens, a workgroup has one tile, and its 16 eights of threads divide the columns.
// Tiled, it has 128 rows and 32 tokens, whose input passes through shared memory; each 32 threads
// multiply all those rows by 8 tokens. Either way, half of the threads take the up matrix if there
// is one, and the sums meet in shared memory.

#ifdef INTEGER_DOTS
#extension GL_EXT_spirv_intrinsics : require
// OpSDot on packed bytes. Older compilers lack GL_EXT_integer_dot_product.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6019, 6018], id = 4450)
int packed_dot(int a, int b, spirv_literal int packing);
#endif

#include "backend/vulkan/shaders/common.glsl"
#include "backend/vulkan/shaders/activations.glsl"
#include "backend/vulkan/shaders/formats.glsl"

layout(push_constant) uniform Parameters { ProjectParameters p; };
// Nothing that a product reads changes under it, and saying so lets it use the read-only cache.
layout(binding = 0) readonly restrict buffer InputQuads { uvec4 input_quads[]; };

layout(constant_id = 0) const uint first_format = 0;
layout(constant_id = 1) const uint up_format = 0;      // 0 if there is no up matrix.
layout(constant_id = 2) const uint chunk_tokens = 1;   // Of a workgroup.
layout(constant_id = 3) const uint input_count = 1;

const bool tiled = chunk_tokens == tiled_tokens;
const bool gated = up_format != 0;
const uint places = tiled ? tiled_tiles : threads / 8;  // Eights of threads with the same tokens.
const uint matrix_places = gated ? places / 2 : places;
const uint slices = tiled ? 1 : matrix_places;
const uint task_tiles = matrix_places / slices;
const uint own_tokens = chunk_tokens * places * 8 / threads;

// First the tiled inputs as [input][block][token], and then the sums as [token][place][row].
// IQ4's table follows the inputs, and tiled sums overwrite it: they take all 16 KiB that Vulkan
// promises.
const uint sum_quads = chunk_tokens * places * 8;
const uint input_room = 768;
const uint table_start = tiled ? input_room : sum_quads;
shared uvec4 panel[tiled ? sum_quads : sum_quads + 16];

uint iq4_code(uint index) { return panel[table_start + index].x; }

vec4 sums[own_tokens];

uint first_row;
uint row_count;
uint first_tile;  // Within the slab.
uint expert;

uint item_quads(uint format) { return has_int8_input(format) ? 3 : 8; }

// Rows past the end repeat the last, so that no load needs a branch.
uvec4 input_quad(uint format, uint first, uint token, uint quad) {
  if (tiled) return panel[first + token * item_quads(format) + quad];
  return input_quads[first + (token == 0 ? 0 : min(token, row_count - 1)) * item_quads(format) + quad];
}

#ifdef INTEGER_DOTS
ivec4 dots(uvec4 codes, uint inputs) {
  const ivec4 c = ivec4(codes);
  const int x = int(inputs);
  return ivec4(packed_dot(c.x, x, 0), packed_dot(c.y, x, 0), packed_dot(c.z, x, 0),
               packed_dot(c.w, x, 0));
}

void multiply_integers(Group g, uint first) {
  uvec4 codes[8];
  [[unroll]] for (uint quad = 0; quad < 8; ++quad) codes[quad] = codes_of(g, quad);
  vec4 scales[2];
  vec4 minimums[2];
  [[unroll]] for (uint side = 0; side < 2; ++side) {
    read_scales(g, side, scales[side], minimums[side]);
  }
  [[unroll]] for (uint token = 0; token < own_tokens; ++token) {
    const uvec4 tail = input_quad(g.format, first, token, 2);
    ivec4 products = ivec4(0);
    vec4 sum = vec4(0);
    [[unroll]] for (uint side = 0; side < 2; ++side) {
      const uvec4 inputs = input_quad(g.format, first, token, side);
      [[unroll]] for (uint i = 0; i < 4; ++i) products += dots(codes[4 * side + i], inputs[i]);
      if (side == 1 || scales_halves(g.format)) {
        const int negated = int(!scales_halves(g.format) ? tail.z : side == 0 ? tail.w : tail.z - tail.w);
        sum += scales[side] * vec4(products + zero_of(g.format) * negated);
        if (has_minimum(g.format)) sum += minimums[side] * float(negated);
        products = ivec4(0);
      }
    }
    sums[token] += sum * uintBitsToFloat(tail.x);
  }
}
#endif

void multiply_floats(Group g, uint first) {
  for (uint side = 0; side < 2; ++side) {
    vec4 scale;
    vec4 minimum;
    if (!is_float(g.format)) read_scales(g, side, scale, minimum);
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      const uint quad = 4 * side + i;
      mat4 weights;
      if (is_float(g.format)) {
        [[unroll]] for (uint c = 0; c < 4; ++c) weights[c] = float_column(g, 4 * quad + c);
      } else {
        const uvec4 codes = codes_of(g, quad);
        [[unroll]] for (uint c = 0; c < 4; ++c) {
          weights[c] = scale * vec4((ivec4(codes << 24 - 8 * c) >> 24) - zero_of(g.format)) - minimum;
        }
      }
      [[unroll]] for (uint token = 0; token < own_tokens; ++token) {
        const vec4 x = has_int8_input(g.format)
                           ? bytes_of(input_quad(g.format, first, token, side)[i]) *
                                 uintBitsToFloat(input_quad(g.format, first, token, 2).x)
                           : uintBitsToFloat(input_quad(g.format, first, token, quad));
        [[unroll]] for (uint c = 0; c < 4; ++c) sums[token] += weights[c] * x[c];
      }
    }
  }
}

// Multiplies these blocks of columns. `first` is the input of the first, and of the first token.
void multiply(uint format, uint tile, uint begin, uint end, uint first) {
  // With more tokens there is enough work for each load, and no registers to spare.
  const uint run = own_tokens == 1 ? span_groups(format) : 1;
  const uint stride = (tiled ? chunk_tokens : p.rows) * item_quads(format);
  for (uint at = begin + thread / 8 % slices * run; at < end; at += slices * run) {
    [[unroll]] for (uint i = 0; i < run; ++i) {
      const Group g = group_at(format, tile, at / span_groups(format),
                               own_tokens == 1 ? i : at % span_groups(format));
#ifdef INTEGER_DOTS
      if (has_int8_input(format)) multiply_integers(g, first + (at + i - begin) * stride);
      else
#endif
        multiply_floats(g, first + (at + i - begin) * stride);
    }
  }
}

void multiply_own(bool is_up, uint tile, uint begin, uint end, uint first) {
  if (gated && up_format != first_format && is_up) {
    multiply(up_format, tile, begin, end, first);
  } else {
    multiply(first_format, tile, begin, end, first);
  }
}

void fill_panel(uint to, uint format, uint input_start, uint begin, uint end) {
  const uint size = item_quads(format);
  for (uint i = thread; i < (end - begin) * chunk_tokens * size; i += threads) {
    const uint block = begin + i / (chunk_tokens * size);
    const uint within = min(i % (chunk_tokens * size), row_count * size - 1);
    panel[to + i] = input_quads[input_start / 4 + (block * p.rows + first_row) * size + within];
  }
}

void compute_sums() {
  const uint place = thread / 8 % places;
  const uint first_token = thread / (8 * places) * own_tokens;
  const bool is_up = gated && place >= matrix_places;
  const uint own_tile = min(first_tile + place % matrix_places / slices, p.tiles - 1);
  const uint tile = ((is_up ? p.up.weights : p.first.weights) +
                     (expert * p.tiles + own_tile) * p.tile_stride) / 4;
  const uint size = item_quads(is_up ? up_format : first_format);
  [[unroll]] for (uint token = 0; token < own_tokens; ++token) sums[token] = vec4(0);
  if (is_iq4(first_format) || is_iq4(up_format)) {
    if (thread < 16) panel[table_start + thread].x = iq4_table[thread / 4] >> thread % 4 * 8 & 0xFFu;
    barrier();
  }
  if (tiled) {
    const uint widest = max(item_quads(first_format), gated ? item_quads(up_format) : 0);
    const uint depth = input_room / (input_count * chunk_tokens * widest);
    const uint second = input_room / 2;
    for (uint begin = 0; begin < p.blocks; begin += depth) {
      const uint end = min(begin + depth, p.blocks);
      fill_panel(0, first_format, p.first.input_start, begin, end);
      if (input_count == 2) fill_panel(second, up_format, p.up.input_start, begin, end);
      barrier();
      const uint first = (is_up && input_count == 2 ? second : 0) + first_token * size;
      if (first_token < row_count) multiply_own(is_up, tile, begin, end, first);
      barrier();
    }
  } else {
    const uint start = is_up ? p.up.input_start : p.first.input_start;
    multiply_own(is_up, tile, 0, p.blocks, start / 4 + first_row * size);
  }
  [[unroll]] for (uint token = 0; token < own_tokens; ++token) {
    panel[((first_token + token) * places + place) * 8 + row_quad] = floatBitsToUint(sums[token]);
  }
  barrier();
}

vec4 biased_sum(uint at, uint bias, uint block, float factor) {
  vec4 sum = vec4(0);
  for (uint slice = 0; slice < slices; ++slice) sum += uintBitsToFloat(panel[at + 8 * slice]);
  sum *= factor;
  if (bias == absent) return sum;
  return sum + vector_quads[(bias + expert * p.bias_stride + 32 * block) / 4 + row_quad];
}

void finish() {
  const uint tiles = min(task_tiles, p.tiles - first_tile);
  for (uint item = thread / 8; item < row_count * tiles; item += threads / 8) {
    const uint row = first_row + item / tiles;
    const uint block = p.first_tile + first_tile + item % tiles;
    const uint at = (item / tiles * places + item % tiles) * 8 + row_quad;
    const float factor = p.factors == absent ? 1 : load(p.factors + row);
    const vec4 up = gated ? biased_sum(at + 8 * matrix_places, p.up.bias, block, factor) : vec4(1);
    vec4 values = activate(p.activation, p.limit, biased_sum(at, p.first.bias, block, factor), up);
    if (p.quantizes != 0) {
      panel[at] = floatBitsToUint(values);
    } else {
      const uint to = item_at(p.result, block, row) + 4 * row_quad;
      if (p.accumulates != 0) values += load4(to);
      store4(to, values);
    }
  }
  barrier();
  if (p.quantizes == 0 || thread >= row_count * tiles) return;
  const uint token = thread / tiles;
  const uint tile = thread % tiles;
  vec4 values[8];
  [[unroll]] for (uint i = 0; i < 8; ++i) {
    values[i] = uintBitsToFloat(panel[(token * places + tile) * 8 + i]);
  }
  store_quantized(item_at(p.result, p.first_tile + first_tile + tile, first_row + token), values);
}

void main() {
  if (task_index() >= p.tasks) return;
  const uint task = p.first_task + task_index();
  // Workgroups with the same weights are neighbours, so that they meet in the cache.
  const uint chunk = task % p.chunks;
  first_tile = task / p.chunks * task_tiles;
  expert = 0;
  first_row = chunk * chunk_tokens;
  uint end_row = p.rows;
  if (p.expert_tasks != absent) {
    const uint entry = work_words[p.expert_tasks + chunk];
    if (entry == absent) return;
    expert = entry >> slot_bits;
    first_row = entry & (1u << slot_bits) - 1;
    if (chunk_tokens > 1) end_row = work_words[p.expert_starts + expert + 1];
  }
  row_count = min(chunk_tokens, end_row - first_row);
  compute_sums();
  finish();
}
