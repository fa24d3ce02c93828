#pragma once

#include <cstddef>
#include <span>

#include "kernels/kernel_set.h"

// The plain twins. They define the order of every sum, which each tuned kernel must reproduce.

namespace caravan::reference {

/// Continues `sum` with whole blocks of one row, as a file stores them, times one token, whose
/// blocks lie `stride` apart.
float dot(WeightType type, std::span<const std::byte> row, const ActivationBlock* input,
          size_t stride, float sum = 0);
float dot(WeightType type, std::span<const std::byte> row, const float* input, size_t stride,
          float sum = 0);

void quantize(const float* values, ActivationBlock* out, size_t count);
void attend(const AttentionTask& task);

extern const KernelSet kernels;

}  // namespace caravan::reference
