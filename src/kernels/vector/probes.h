#pragma once

#include "kernels/kernel_set.h"
#include "kernels/vector/block_reader.h"

// Loops that do one thing as fast as the processor can: the limits that kernels are measured
// against.

namespace caravan::vector {

/// Makes the compiler have `value` in a register here, and forget what it knew of it.
template <class Vector>
CARAVAN_INLINE Vector pin(Vector value) {
#if defined(__x86_64__)
  asm volatile("" : "+v"(value));
#elif defined(__aarch64__)
  asm volatile("" : "+w"(value));
#endif
  return value;
}

template <class V>
void probe_reading(const std::byte* from, size_t bytes) {
  Words<V> sum{};
  for (const std::byte* end = from + bytes / cache_line_bytes * cache_line_bytes; from < end;
       from += cache_line_bytes) {
    prefetch<cache_line_bytes>(from + prefetch_distance_bytes);
    sum += load<Words<V>>(from);
  }
  pin(sum);
}

template <class V>
[[gnu::flatten]] uint64_t probe_integer_products(const ActivationBlock& input, uint32_t rounds) {
  using Dot = typename V::template Dot<Coding<15, 8, 32>>;
  constexpr int chains = Dot::vectors * Dot::tokens;
  Words<V> codes{};
  Ints<V> sums[chains];
  unroll<chains>([&](auto i) { sums[i] = splat<Ints<V>>(input.negated_sum + int{i}); });
  for (uint32_t round = 0; round < rounds; ++round) {
    Dot dots[chains];
    if constexpr (requires { &Dot::start; })
      unroll<chains>([&](auto i) { dots[i].start(sums[i]); });
    unroll<8>([&](auto quad) {
      unroll<chains>([&](auto i) {
        codes = pin(codes);
        dots[i].add(codes, input.codes, quad);
      });
    });
    unroll<chains>([&](auto i) { sums[i] = pin(dots[i].total()); });
  }
  unroll<chains>([&](auto i) { pin(sums[i]); });
  return uint64_t{rounds} * chains * V::lanes * block_size;
}

template <class V>
[[gnu::flatten]] uint64_t probe_float_products(float factor, uint32_t rounds) {
  const auto term = splat<Floats<V>>(factor);
  Floats<V> sums[V::float_sums];
  unroll<V::float_sums>([&](auto i) { sums[i] = term + static_cast<float>(i); });
  for (uint32_t round = 0; round < rounds; ++round) {
    unroll<V::float_sums>([&](auto i) { sums[i] = V::fma(term, term, sums[i]); });
  }
  unroll<V::float_sums>([&](auto i) { pin(sums[i]); });
  return uint64_t{rounds} * V::float_sums * V::lanes;
}

}  // namespace caravan::vector
