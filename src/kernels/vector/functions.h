#pragma once

#include "kernels/kernel_set.h"
#include "kernels/vector/lanes.h"

// Functions of single values. No lane looks at another, so the reference runs them with one lane.

namespace caravan::vector {

/// Adding this rounds a small float to an integer, which then stands in the sum's low bits.
inline constexpr float integer_rounder = 0x1.8p23F;

template <class V, class... Lower>
CARAVAN_INLINE Floats<V> polynomial(Floats<V> x, float highest, Lower... lower) {
  Floats<V> sum = splat<Floats<V>>(highest);
  ((sum = V::fma(sum, x, splat<Floats<V>>(lower))), ...);
  return sum;
}

/// For x of at most 88. Exactly 1 at 0, and 0 below −87.
template <class V>
CARAVAN_INLINE Floats<V> exp(Floats<V> x) {
  using F = Floats<V>;
  const F rounded = V::fma(x, splat<F>(1.44269504F), splat<F>(integer_rounder + 127));
  const F n = rounded - (integer_rounder + 127);
  F rest = V::fma(n, splat<F>(-0x1.62e4p-1F), x);
  rest = V::fma(n, splat<F>(-0x1.7f7d1cp-20F), rest);
  const F series =
      polynomial<V>(rest, 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F);
  return x < -87.0F ? F{} : series * as<F>(as<Words<V>>(rounded) << 23);
}

template <class V>
CARAVAN_INLINE Floats<V> magnitude(Floats<V> x) {
  return as<Floats<V>>(as<Words<V>>(x) & 0x7FFFFFFF);
}

/// x · sigmoid(argument)
template <class V>
CARAVAN_INLINE Floats<V> gate_by_sigmoid(Floats<V> x, Floats<V> argument) {
  return x / (1.0F + exp<V>(smaller(splat<Floats<V>>(80.0F), -argument)));
}

template <class V>
CARAVAN_INLINE Floats<V> soft_cap(Floats<V> x, float limit) {
  const Floats<V> decay = exp<V>(magnitude<V>(x) * (-2 / limit));
  const Floats<V> capped = (1.0F - decay) / (1.0F + decay) * limit;
  return x < 0.0F ? -capped : capped;
}

template <class V>
CARAVAN_INLINE Floats<V> gelu(Floats<V> x) {
  // Half of erfc, by Abramowitz and Stegun's formula 7.1.26.
  const Floats<V> z = magnitude<V>(x) * 0.70710678F;
  const Floats<V> t = 1.0F / polynomial<V>(z, 0.3275911F, 1.0F);
  const Floats<V> tail =
      polynomial<V>(t, 1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F) * t *
      exp<V>(-(z * z)) * 0.5F;
  return x * (x < 0.0F ? tail : 1.0F - tail);
}

template <class V>
void activate(Activation function, float limit, float* values, const float* up, size_t count) {
  using F = Floats<V>;
  const F high = splat<F>(limit);
  const auto apply = [&](const auto& f) {
    for (size_t i = 0; i < count; i += V::lanes) {
      F result = f(load<F>(values + i));
      if (up != nullptr) {
        const F factor = load<F>(up + i);
        result *= function == Activation::clamped_swiglu
                      ? larger(-high, smaller(high, factor)) + 1.0F
                      : factor;
      }
      store(values + i, result);
    }
  };
  switch (function) {
    case Activation::none: return apply([](F x) { return x; });
    case Activation::silu: return apply([](F x) { return gate_by_sigmoid<V>(x, x); });
    case Activation::gelu: return apply([](F x) { return gelu<V>(x); });
    case Activation::gelu_tanh:
      return apply([](F x) {
        return gate_by_sigmoid<V>(x, x * polynomial<V>(x * x, 0.0713548163F, 1.59576912F));
      });
    case Activation::relu: return apply([](F x) { return larger(F{}, x); });
    case Activation::soft_cap: return apply([&](F x) { return soft_cap<V>(x, limit); });
    case Activation::clamped_swiglu:
      return apply([&](F x) {
        const F gate = smaller(high, x);
        return gate_by_sigmoid<V>(gate, gate * 1.702F);
      });
  }
}

template <class V>
void finish(const TileFinish& given) {
  using F = Floats<V>;
  const TileFinish tile = given;  // A copy cannot alias the stores.
  for (size_t token = 0; token < tile.tokens; ++token) {
    float* out = tile.out + token * tile.out_stride;
    for (size_t i = 0; i < block_size; i += V::lanes) {
      F value = load<F>(tile.sums + token * block_size + i);
      if (tile.token_factors != nullptr) value *= tile.token_factors[token];
      if (tile.bias != nullptr) value += load<F>(tile.bias + i);
      if (tile.accumulate) value += load<F>(out + i);
      store(out + i, value);
    }
  }
}

}  // namespace caravan::vector
