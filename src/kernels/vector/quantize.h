#pragma once

#include "kernels/kernel_set.h"
#include "kernels/vector/functions.h"

namespace caravan::vector {

template <class V>
[[gnu::flatten]] void quantize(const float* values, ActivationBlock* out, size_t count) {
  using F = Floats<V>;
  using I = Ints<V>;
  const auto add = [](auto a, auto b) { return a + b; };
  for (; count > 0; --count, values += block_size, ++out) {
    I largest_bits{};
#pragma GCC unroll 8
    for (int v = 0; v < V::block_vectors; ++v) {
      largest_bits = larger(largest_bits, as<I>(magnitude<V>(load<F>(values + v * V::lanes))));
    }
    const auto largest =
        as<float>(fold_lanes(largest_bits, [](auto a, auto b) { return larger(a, b); }));
    if (!(largest >= vanishing_activation && largest < __builtin_inff())) {
      *out = {.scale = largest < vanishing_activation ? 0 : __builtin_nanf("")};
      continue;
    }

    const float factor = 127 / largest;
    I sums[2] = {};
#pragma GCC unroll 8
    for (int v = 0; v < V::block_vectors; ++v) {
      const F rounded = load<F>(values + v * V::lanes) * factor + integer_rounder;
      const I codes = as<I>(rounded) - as<int32_t>(integer_rounder);
      V::store_i8(out->codes + v * V::lanes, codes);
      sums[2 * v / V::block_vectors] += codes;
    }
    const int32_t sum = fold_lanes(sums[0] + sums[1], add);
    out->scale = largest / 127;
    out->scaled_sum = out->scale * static_cast<float>(sum);
    out->negated_sum = -sum;
    out->negated_first_sum = -fold_lanes(sums[0], add);
  }
}

}  // namespace caravan::vector
