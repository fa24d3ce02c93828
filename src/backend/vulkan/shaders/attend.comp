#version 450
// Attention in one pass, with a running maximum. A workgroup's rows are some tokens times some of
// the query heads of one KV head, which share every load from the cache. It takes 128 positions at
// a time: each thread scores one, and then each adds up four dimensions of some of their values.

#include "backend/vulkan/shaders/common.glsl"
#include "backend/vulkan/shaders/cache.glsl"

layout(push_constant) uniform Parameters { AttendParameters p; };

layout(constant_id = 2) const uint task_heads = 1;
layout(constant_id = 3) const uint task_tokens = 1;

const uint rows = task_heads * task_tokens;
const uint row_quads = (rows + 3) / 4;
const uint value_teams = threads / head_quads;
const float lowest = -1e38;

shared vec4 queries[rows * head_quads];
shared vec4 exchanged[threads * row_quads];  // Each position's weights; in the end, sums.
shared uint highest[rows];
shared uint pages[threads / 32];
shared float totals[threads];

float maximums[rows];
float sums[rows];  // Of the thread's own positions.
vec4 values[rows];

uint first_token;
uint end_token;
uint kv_head;
uint first_head;
uint end_head;
uint part;

uint first_visible(uint position) {
  return p.window == 0 ? 0 : position + 1 - min(position + 1, p.window);
}

void start() {
  for (uint i = thread; i < rows * head_quads; i += threads) {
    const uint row = i / head_quads;
    const uint head = min(first_head + row % task_heads, end_head - 1);
    const uint token = min(first_token + row / task_heads, end_token - 1);
    queries[i] = load4(value_at(p.queries, head * head_size + i % head_quads * 4, token)) * p.scale;
  }
  const bool sinks = p.sinks != absent && part == 0;
  if (thread < rows) {
    const uint head = min(first_head + thread % task_heads, end_head - 1);
    highest[thread] = rank_of(sinks ? vector_floats[p.sinks + head] : lowest);
  }
  barrier();
  [[unroll]] for (uint row = 0; row < rows; ++row) {
    maximums[row] = ranked_value(highest[row]);
    sums[row] = sinks && thread == 0 ? 1 : 0;
    values[row] = vec4(0);
  }
  barrier();
}

// An integer maximum has one result in whatever order the threads come.
void raise_highest(uint row, uint rank) {
#ifdef SUBGROUPS
  rank = subgroupMax(rank);
  if (!subgroupElect()) return;
#endif
  atomicMax(highest[row], rank);
}

// `tokens` are those of the task that are in one run, and `seen` the positions that any sees.
void attend_stretch(uint stretch, uvec2 seen, uvec2 tokens, uint first_position, uint table) {
  const uint position = stretch + thread;
  const bool in_reach = position >= seen.x && position < seen.y;
  vec4 scores[row_quads];
  [[unroll]] for (uint i = 0; i < row_quads; ++i) scores[i] = vec4(0);
  uint page = 0;
  if (in_reach) {
    page = page_at(p.cache, table, kv_head, position);
    for (uint quad = 0; quad < head_quads; ++quad) {
      const vec4 key = cached(page, 0, thread % 32, quad);
      [[unroll]] for (uint row = 0; row < rows; ++row) {
        scores[row / 4][row % 4] += dot(key, queries[row * head_quads + quad]);
      }
    }
    if (p.soft_cap != 0) {
      [[unroll]] for (uint i = 0; i < row_quads; ++i) scores[i] = soft_cap(scores[i], p.soft_cap);
    }
  }
  bool visible[rows];
  [[unroll]] for (uint row = 0; row < rows; ++row) {
    const uint token = first_token + row / task_heads;
    const uint own = first_position + token - tokens.x;
    visible[row] =
        token >= tokens.x && token < tokens.y && position <= own && position >= first_visible(own);
    raise_highest(row, visible[row] ? rank_of(scores[row / 4][row % 4]) : 0);
  }
  barrier();

  [[unroll]] for (uint row = 0; row < rows; ++row) {
    const float maximum = ranked_value(highest[row]);
    const float fade = exp(maximums[row] - maximum);
    const float weight = visible[row] ? exp(scores[row / 4][row % 4] - maximum) : 0;
    scores[row / 4][row % 4] = weight;
    maximums[row] = maximum;
    sums[row] = sums[row] * fade + weight;
    values[row] *= fade;
  }
  [[unroll]] for (uint i = 0; i < row_quads; ++i) exchanged[thread * row_quads + i] = scores[i];
  if (in_reach && (thread % 32 == 0 || position == seen.x)) pages[thread / 32] = page;
  barrier();

  if (thread >= value_teams * head_quads) return;
  const uint end = min(seen.y - stretch, threads);
  for (uint i = max(seen.x, stretch) - stretch + thread / head_quads; i < end; i += value_teams) {
    const vec4 value = cached(pages[i / 32], 1, i % 32, thread % head_quads);
    [[unroll]] for (uint j = 0; j < row_quads; ++j) scores[j] = exchanged[i * row_quads + j];
    [[unroll]] for (uint row = 0; row < rows; ++row) values[row] += value * scores[row / 4][row % 4];
  }
}

void attend_run(uvec2 tokens) {
  const uint position = token_entry(p.cache, tokens.x).position;
  const uint table = page_table_of(p.cache, tokens.x);
  const uvec2 seen = uvec2(first_visible(position), position + tokens.y - tokens.x);
  for (uint stretch = (seen.x / threads + part) * threads; stretch < seen.y;
       stretch += p.parts * threads) {
    attend_stretch(stretch, seen, tokens, position, table);
  }
}

void finish_row(uint row, vec4 own_values, float own_sum, float maximum) {
  barrier();
  exchanged[thread] = own_values;
  totals[thread] = own_sum;
  barrier();
  if (thread < 8) {
    for (uint i = thread + 8; i < threads; i += 8) own_sum += totals[i];
    totals[thread] = own_sum;
  }
  barrier();
  const uint token = first_token + row / task_heads;
  const uint head = first_head + row % task_heads;
  if (token >= end_token || head >= end_head) return;
  if (p.parts == 1 && head + 1 == p.end_head && thread < p.padding) {
    store(value_at(p.result, p.end_head * head_size + thread, token), 0);
  }
  if (thread >= head_quads) return;
  float sum = 0;
  for (uint i = 0; i < 8; ++i) sum += totals[i];
  for (uint team = 1; team < value_teams; ++team) own_values += exchanged[team * head_quads + thread];
  if (p.parts == 1) {
    store4(value_at(p.result, head * head_size + 4 * thread, token), own_values / sum);
    return;
  }
  const uint item = token * (p.end_head - p.first_head) + head - p.first_head;
  const uint at = p.partials + (item * p.parts + part) * (head_size + 4);
  store4(at + 4 * thread, own_values);
  if (thread == 0) store4(at + head_size, vec4(maximum, sum, 0, 0));
}

void main() {
  if (task_index() >= p.tasks) return;
  uint task = p.first_task + task_index();
  const uint teams = ceil_div(p.group, task_heads);
  const uint chunks = ceil_div(p.tokens, task_tokens);
  const uint team = task % teams;
  task /= teams;
  // The last tokens see the most, so they start first.
  first_token = (chunks - 1 - task % chunks) * task_tokens;
  end_token = min(first_token + task_tokens, p.tokens);
  task /= chunks;
  kv_head = p.first_kv_head + task % p.kv_heads;
  part = task / p.kv_heads;
  first_head = kv_head * p.group + team * task_heads;
  end_head = min(min(first_head + task_heads, (kv_head + 1) * p.group), p.end_head);
  first_head = max(first_head, p.first_head);

  bool wanted = p.outputs_only == 0;
  for (uint token = first_token; token < end_token && !wanted; ++token) {
    wanted = token_entry(p.cache, token).is_output != 0;
  }
  if (first_head >= end_head || !wanted) return;

  start();
  for (uint token = first_token; token < end_token;) {
    const uint run_end = min(token_entry(p.cache, token).run_end, end_token);
    attend_run(uvec2(token, run_end));
    token = run_end;
  }
  // Taking the first row and shifting the others keeps them all in registers, with one copy of the code.
  [[dont_unroll]] for (uint row = 0; row < rows; ++row) {
    finish_row(row, values[0], sums[0], maximums[0]);
    [[unroll]] for (uint i = 1; i < rows; ++i) {
      values[i - 1] = values[i];
      sums[i - 1] = sums[i];
      maximums[i - 1] = maximums[i];
    }
  }
}
