#pragma once

#include "kernels/vector/lanes.h"

// x86 multiplies unsigned weights by signed activations, in one of two ways.

namespace caravan::vector {

template <class V, int quad>
CARAVAN_INLINE Ints<V> repeat_quad(const int8_t* activations) {
  return splat<Ints<V>>(load<int32_t>(activations + 4 * quad));
}

/// With VNNI, one instruction adds four products to each lane.
template <class V, int batch_vectors, int batch_tokens>
class VnniDot {
 public:
  static constexpr int vectors = batch_vectors;
  static constexpr int tokens = batch_tokens;

  void start(Ints<V> sum) { sum_ = sum; }
  template <int quad>
  void add(Words<V> codes, const int8_t* activations, Constant<quad> /*quad*/) {
    sum_ = V::add_quads(sum_, codes, repeat_quad<V, quad>(activations));
  }
  Ints<V> total() const { return sum_; }

 private:
  Ints<V> sum_;
};

/// Without it, pairs of products are summed in 16 bits for as long as they cannot overflow.
template <class V, class Codes>
class PairDot {
  static constexpr int fitting = 32767 / (2 * 127 * Codes::largest);
  static constexpr int run = fitting >= Codes::quads ? Codes::quads : fitting;
  using Shorts = typename VectorOf<int16_t, 2 * V::lanes>::Type;

 public:
  static constexpr int vectors = 2;
  /// Half as many where sums of both widths are alive at once.
  static constexpr int tokens = run == Codes::quads || run == 1 ? 4 : 2;

  template <int quad>
  void add(Words<V> codes, const int8_t* activations, Constant<quad> /*quad*/) {
    const Ints<V> repeated = repeat_quad<V, quad>(activations);
    const auto pairs = as<Shorts>(Codes::full_range ? V::signed_pairs(codes, repeated)
                                                    : V::unsigned_pairs(codes, repeated));
    // Hidden, or the compiler reorders these sums and spills every product.
    pairs_ = hide(quad % run == 0 ? pairs : pairs_ + pairs);
    if constexpr (quad % run == run - 1) {
      const Ints<V> widened = V::add_neighbours(as<Ints<V>>(pairs_));
      sum_ = hide(quad < run ? widened : sum_ + widened);
    }
  }

  Ints<V> total() const { return sum_; }

 private:
  Ints<V> sum_;
  Shorts pairs_;
};

}  // namespace caravan::vector
