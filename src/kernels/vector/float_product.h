#pragma once

#include "kernels/kernel_set.h"
#include "kernels/vector/lanes.h"

namespace caravan::vector {

template <class V>
struct F32Elements {
  static constexpr size_t bytes = 4;
  static Floats<V> read(const std::byte* at) { return load<Floats<V>>(at); }
};

template <class V>
struct F16Elements {
  static constexpr size_t bytes = 2;
  static Floats<V> read(const std::byte* at) { return V::load_f16(at); }
};

template <class V>
struct Bf16Elements {
  static constexpr size_t bytes = 2;
  static Floats<V> read(const std::byte* at) { return as<Floats<V>>(V::load_u16(at) << 16); }
};

/// As many of a block's vectors as leave room for `rows` sums each.
template <class V>
constexpr int float_vectors_for(int rows) {
  int vectors = V::block_vectors;
  while (vectors * rows > V::float_sums) vectors /= 2;
  return vectors;
}

/// Sums of products in registers: the inner loop of float weights, of scores and of values.
template <class V, int rows>
struct FloatSums {
  static constexpr int vectors = float_vectors_for<V>(rows);
  static constexpr uint32_t width = vectors * V::lanes;

  Floats<V> sums[rows][vectors];

  template <class Visit>
  CARAVAN_INLINE void for_each(const Visit& visit) {
#pragma GCC unroll 16
    for (int row = 0; row < rows; ++row) {
#pragma GCC unroll 8
      for (int v = 0; v < vectors; ++v) visit(sums[row][v], row, v);
    }
  }

  CARAVAN_INLINE void clear() {
    for_each([](Floats<V>& sum, int /*row*/, int /*v*/) { sum = Floats<V>{}; });
  }
  CARAVAN_INLINE void read(const float* from, size_t stride) {
    for_each([&](Floats<V>& sum, int row, int v) {
      sum = load<Floats<V>>(from + row * stride + v * V::lanes);
    });
  }
  CARAVAN_INLINE void write(float* to, size_t stride) {
    for_each([&](Floats<V>& sum, int row, int v) { store(to + row * stride + v * V::lanes, sum); });
  }

  /// Adds `factors[row * stride] * vector_at(lane)` to each row.
  template <class VectorAt>
  CARAVAN_INLINE void add(const float* factors, size_t stride, const VectorAt& vector_at) {
    Floats<V> terms[vectors];
#pragma GCC unroll 8
    for (int v = 0; v < vectors; ++v) terms[v] = vector_at(v * V::lanes);
    for_each([&](Floats<V>& sum, int row, int v) {
      sum = V::fma(terms[v], splat<Floats<V>>(factors[row * stride]), sum);
    });
  }
};

template <class V, class Elements, int tokens>
[[gnu::flatten, gnu::noinline]] void multiply_float_tokens(const TileProduct& product,
                                                           uint32_t first_token) {
  using Sums = FloatSums<V, tokens>;
  constexpr size_t column_bytes = block_size * Elements::bytes;
  const size_t block_stride = size_t{product.input_stride} * block_size;
  for (uint32_t row = 0; row < block_size; row += Sums::width) {
    Sums sums;
    sums.clear();
    const std::byte* column = product.tile + row * Elements::bytes;
    const float* input = static_cast<const float*>(product.input) + first_token * block_size;
    for (uint32_t block = 0; block < product.blocks; ++block, input += block_stride) {
#pragma GCC unroll 2
      for (uint32_t i = 0; i < block_size; ++i, column += column_bytes) {
        prefetch<column_bytes>(column + prefetch_distance_bytes);
        if (tokens > 4) __builtin_prefetch(input + block_stride + i * tokens);
        sums.add(input + i, block_size,
                 [&](int lane) { return Elements::read(column + lane * Elements::bytes); });
      }
    }
    sums.write(product.out + first_token * block_size + row, block_size);
  }
}

template <class V, class Elements>
void multiply_float(const TileProduct& product) {
  in_runs<V::float_rows>(product.tokens, [&](uint32_t first, auto count) {
    multiply_float_tokens<V, Elements, count>(product, first);
  });
}

/// Continues the product's sums with 32 columns of floats, times one block of each token.
template <class V>
[[gnu::flatten, gnu::noinline]] void add_float_block(const Floats<V> (*columns)[V::block_vectors],
                                                     const float* input,
                                                     const TileProduct& product) {
  in_runs<V::float_rows>(product.tokens, [&](size_t first, auto count) {
    using Sums = FloatSums<V, count>;
    for (uint32_t row = 0; row < block_size; row += Sums::width) {
      Sums sums;
      sums.read(product.out + first * block_size + row, block_size);
      for (uint32_t i = 0; i < block_size; ++i) {
        sums.add(input + first * block_size + i, block_size,
                 [&](int lane) { return columns[i][(row + lane) / V::lanes]; });
      }
      sums.write(product.out + first * block_size + row, block_size);
    }
  });
}

}  // namespace caravan::vector
