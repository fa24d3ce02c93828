#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "kernels/reference/one_lane.h"
#include "kernels/reference/reference.h"
#include "kernels/rows.h"
#include "kernels/vector/functions.h"

namespace caravan::reference {
namespace {

float exponential(float x) { return vector::exp<OneLane>(OneLane::Floats{x})[0]; }

/// Attention over some positions, before dividing by the sum of the weights.
struct PartialAttention {
  float maximum = -std::numeric_limits<float>::infinity();
  float sum = 0;
  std::array<float, max_head_size> values{};
};

PartialAttention attend_segment(const AttentionTask& task, const float* query, Range positions) {
  const auto page_of = [&](uint32_t position) {
    return task.pages +
           size_t{task.page_table[position / page_positions]} * task.cache.page_bytes();
  };
  PartialAttention segment;
  std::array<float, attention_segment> scores{};
  for (uint32_t p = positions.begin; p < positions.end; ++p) {
    float score = 0;
    for (uint32_t i = 0; i < task.cache.head_size; ++i) {
      score = std::fma(cached_key(task.cache, page_of(p), p % page_positions, i), query[i], score);
    }
    score *= task.scale;
    if (task.soft_cap != 0)
      score = vector::soft_cap<OneLane>(OneLane::Floats{score}, task.soft_cap)[0];
    scores[p % attention_segment] = score;
    segment.maximum = std::max(segment.maximum, score);
  }
  std::array<float, partial_sum_count> partial{};
  for (uint32_t p = positions.begin; p < positions.end; ++p) {
    const float weight = exponential(scores[p % attention_segment] - segment.maximum);
    partial[p % partial_sum_count] += weight;
    for (uint32_t i = 0; i < task.cache.head_size; ++i) {
      const float value = cached_value(task.cache, page_of(p), p % page_positions, i);
      segment.values[i] = std::fma(value, weight, segment.values[i]);
    }
  }
  segment.sum = add_partial_sums(partial.data());
  return segment;
}

void fold_segment(PartialAttention& total, const PartialAttention& segment, uint32_t head_size) {
  const float maximum = std::max(total.maximum, segment.maximum);
  const float old_factor = exponential(total.maximum - maximum);
  const float new_factor = exponential(segment.maximum - maximum);
  total.maximum = maximum;
  total.sum = total.sum * old_factor + segment.sum * new_factor;
  for (uint32_t i = 0; i < head_size; ++i) {
    total.values[i] = total.values[i] * old_factor + segment.values[i] * new_factor;
  }
}

}  // namespace

void attend(const AttentionTask& task) {
  for (size_t row = 0; row < task.rows; ++row) {
    PartialAttention total;
    if (task.sinks != nullptr) total = {task.sinks[row], 1};
    for (Range left = task.visible[row]; !left.empty();) {
      const uint32_t end =
          std::min(left.end, (left.begin / attention_segment + 1) * attention_segment);
      fold_segment(total, attend_segment(task, task.queries + row * task.stride, {left.begin, end}),
                   task.cache.head_size);
      left.begin = end;
    }
    for (uint32_t i = 0; i < task.cache.head_size; ++i) {
      task.out[row * task.stride + i] = total.values[i] * (1 / total.sum);
    }
  }
}

}  // namespace caravan::reference
