#version 450
// A `Route`, in two passes: a workgroup for each token chooses its experts, and then one sorts all
// choices into slots. For one token, a single workgroup makes both.

#define WORK_ACCESS coherent
#include "backend/vulkan/shaders/common.glsl"
#include "backend/vulkan/shaders/sum.glsl"

layout(push_constant) uniform Parameters { RouteParameters p; };

const uint max_experts = 1024;

shared uint ranks[max_experts];
shared uint counts[max_experts];

// Writes pairs of expert and weight, in the order of the experts.
void choose(uint token) {
  for (uint expert = thread; expert < p.experts; expert += threads) {
    ranks[expert] = rank_of(load(value_at(p.scores, expert, token)));
  }
  barrier();
  uint best = 0;
  for (uint other = 0; other < p.experts; ++other) best = max(best, ranks[other]);
  float odds = 0;
  for (uint expert = thread; expert < p.experts; expert += threads) {
    const uint own = ranks[expert];
    uint better = 0;
    for (uint other = 0; other < p.experts; ++other) {
      better += uint(ranks[other] > own || (ranks[other] == own && other < expert));
    }
    counts[expert] = uint(better < p.active_experts);
    if (better < p.active_experts || p.normalizes == 0) {
      odds += exp(ranked_value(own) - ranked_value(best));
    }
  }
  const float total = workgroup_sum(odds);
  for (uint expert = thread; expert < p.experts; expert += threads) {
    if (counts[expert] == 0) continue;
    uint choice = token * p.active_experts;
    for (uint other = 0; other < expert; ++other) choice += counts[other];
    work_words[p.choices + 2 * choice] = expert;
    store(p.choices + 2 * choice + 1, exp(ranked_value(ranks[expert]) - ranked_value(best)) / total);
  }
}

void sort_choices() {
  const uint slots = p.tokens * p.active_experts;
  for (uint expert = thread; expert < p.experts; expert += threads) counts[expert] = 0;
  barrier();
  for (uint choice = thread; choice < slots; choice += threads) {
    atomicAdd(counts[work_words[p.choices + 2 * choice]], 1);
  }
  barrier();
  for (uint expert = thread; expert <= p.experts; expert += threads) {
    uint slot = 0;
    uint task = 0;
    for (uint other = 0; other < expert; ++other) {
      slot += counts[other];
      task += ceil_div(counts[other], p.task_slots);
    }
    work_words[p.starts + expert] = slot;
    if (expert == p.experts) {
      // No product has more chunks than this.
      const uint end = min(slots, slots / p.task_slots + p.experts);
      for (; task < end; ++task) work_words[p.expert_tasks + task] = absent;
      break;
    }
    const uint end = slot + counts[expert];
    for (uint first = slot; first < end; first += p.task_slots) {
      work_words[p.expert_tasks + task++] = expert << slot_bits | first;
    }
    for (uint choice = 0; slot < end; ++choice) {
      if (work_words[p.choices + 2 * choice] != expert) continue;
      work_words[p.slot_tokens + slot] = choice / p.active_experts;
      work_words[p.slot_weights + slot] = work_words[p.choices + 2 * choice + 1];
      work_words[p.token_slots + choice] = slot++;
    }
  }
}

void main() {
  const uint task = task_index();
  if (task >= p.tasks) return;
  if (p.chooses != 0) choose(task);
  memoryBarrierBuffer();
  barrier();
  if (p.sorts != 0) sort_choices();
}
