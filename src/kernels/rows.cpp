#include "kernels/rows.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/portable_math.h"
#include "kernels/tile.h"

namespace caravan {
namespace {

template <class Term>
float strided_sum(const float* values, uint32_t length, const Term& term) {
  std::array<float, partial_sum_count> partial{};
  for (; length >= partial_sum_count; length -= partial_sum_count, values += partial_sum_count) {
    for (uint32_t i = 0; i < partial_sum_count; ++i) partial[i] += term(values[i]);
  }
  for (uint32_t i = 0; i < length; ++i) partial[i] += term(values[i]);
  return add_partial_sums(partial.data());
}

float square(float x) { return x * x; }

}  // namespace

float add_partial_sums(const float* partial) {
  std::array<float, 4> quarter{};
  for (size_t i = 0; i < 4; ++i) {
    quarter[i] = (partial[i] + partial[i + 8]) + (partial[i + 4] + partial[i + 12]);
  }
  return (quarter[0] + quarter[2]) + (quarter[1] + quarter[3]);
}

float weigh_block(const float* __restrict values, const float* __restrict weights,
                  float* __restrict out) {
  for (uint32_t i = 0; i < block_size; ++i) out[i] = values[i] * weights[i];
  std::array<float, partial_sum_count> partial{};
  for (uint32_t i = 0; i < partial_sum_count; ++i) {
    partial[i] = square(values[i]) + square(values[i + partial_sum_count]);
  }
  return add_partial_sums(partial.data());
}

float inverse_rms(float sum_of_squares, uint32_t length, float epsilon) {
  return 1 / std::sqrt(sum_of_squares / static_cast<float>(length) + epsilon);
}

void rms_normalize(float* __restrict values, uint32_t length, const float* __restrict weights,
                   float epsilon) {
  const float factor = inverse_rms(strided_sum(values, length, square), length, epsilon);
  for (size_t i = 0; i < length; ++i) values[i] = values[i] * factor * weights[i];
}

void layer_normalize(float* __restrict values, uint32_t length, const float* __restrict weights,
                     const float* __restrict bias, float epsilon) {
  const float mean =
      strided_sum(values, length, [](float x) { return x; }) / static_cast<float>(length);
  const float factor = inverse_rms(
      strided_sum(values, length, [mean](float x) { return square(x - mean); }), length, epsilon);
  for (size_t i = 0; i < length; ++i)
    values[i] = (values[i] - mean) * factor * weights[i] + bias[i];
}

void rotary_angles(uint32_t position, std::span<const float> frequencies, float factor,
                   float* out) {
  for (size_t i = 0; i < frequencies.size(); ++i) {
    // The angle is rounded to f32 because models were trained that way.
    const auto turn = portable::sine_cosine(static_cast<float>(position) * frequencies[i]);
    out[i] = static_cast<float>(turn.cosine) * factor;
    out[frequencies.size() + i] = static_cast<float>(turn.sine) * factor;
  }
}

void rotate_head(float* __restrict values, uint32_t pairs, const float* __restrict angles) {
  float* __restrict partners = values + pairs;
  const float* sines = angles + pairs;
  for (size_t i = 0; i < pairs; ++i) {
    const float first = values[i];
    values[i] = first * angles[i] - partners[i] * sines[i];
    partners[i] = partners[i] * angles[i] + first * sines[i];
  }
}

void choose_experts(std::span<const float> scores, bool normalize, std::span<ExpertChoice> chosen) {
  // An insertion sort, holding scores in the weights for now.
  for (uint32_t expert = 0; expert < scores.size(); ++expert) {
    size_t place = std::min<size_t>(expert, chosen.size());
    for (; place > 0 && scores[expert] > chosen[place - 1].weight; --place) {
      if (place < chosen.size()) chosen[place] = chosen[place - 1];
    }
    if (place < chosen.size()) chosen[place] = {expert, scores[expert]};
  }
  const float highest = chosen[0].weight;
  const auto odds = [highest](float score) {
    return portable::exp(std::min(score - highest, 0.0F));
  };
  double total = 0;
  if (normalize) {
    for (const ExpertChoice& choice : chosen) total += odds(choice.weight);
  } else {
    for (const float score : scores) total += odds(score);
  }
  for (ExpertChoice& choice : chosen)
    choice.weight = static_cast<float>(odds(choice.weight) / total);
}

}  // namespace caravan
