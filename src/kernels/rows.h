#pragma once

#include <cstdint>
#include <span>

// The light arithmetic between products. It needs no fused multiply-add, so plain code is quick and
// gives the same bits everywhere.

namespace caravan {

/// Every sum of many floats keeps this many strided partial sums, then adds them by one tree.
inline constexpr uint32_t partial_sum_count = 16;
float add_partial_sums(const float* partial);

/// Writes one block times its weights, and returns the block's sum of squares.
float weigh_block(const float* values, const float* weights, float* out);

float inverse_rms(float sum_of_squares, uint32_t length, float epsilon);

/// An RMS norm of one head, in place.
void rms_normalize(float* values, uint32_t length, const float* weights, float epsilon);

/// A LayerNorm in place, in two passes.
void layer_normalize(float* values, uint32_t length, const float* weights, const float* bias,
                     float epsilon);

/// Writes the cosines and then the sines of `position` times each frequency, times `factor`.
void rotary_angles(uint32_t position, std::span<const float> frequencies, float factor, float* out);

/// Turns each value i < `pairs` of a head with value i + `pairs`.
void rotate_head(float* values, uint32_t pairs, const float* angles);

struct ExpertChoice {
  uint32_t expert;
  float weight;
};

/// Picks the highest scores, the lower id on a tie. Weights are their softmax among the chosen if
/// `normalize`, and otherwise among all.
void choose_experts(std::span<const float> scores, bool normalize, std::span<ExpertChoice> chosen);

}  // namespace caravan
