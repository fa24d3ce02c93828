#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "kernels/tile.h"

// The kernels in this folder are written once, over a type `V` that an instruction set supplies.
// `V` derives from `Lanes`, whose vectors have the ordinary operators, and adds in intrinsics:
//
//   fma(a, b, c)                     a · b + c, rounded once
//   load_f16, load_u16, load_i8      a vector's worth of narrow values, widened
//   store_f16, store_i8              the reverse
//   shuffle_bytes(bytes, indices)    within each 16 bytes
//   look_up_pairs<size>(table, indices)  16-bit entries, two to a lane
//   Dot<Coding>                      exact sums of four weights times four activations per lane
//   byte_zero                        what `Dot` wants added to full-range weights: 0 or 128
//   tile shapes                      how many vectors and tokens fit its registers
//
// Each `V` lives in an unnamed namespace, so no code built for one processor can be linked into
// the path of another.

namespace caravan::vector {

template <class Element, int count>
struct VectorOf {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops a dependent vector_size from an alias
  typedef Element Type __attribute__((vector_size(sizeof(Element) * count)));
};

template <int count>
struct Lanes {
  static constexpr int lanes = count;
  static constexpr int block_vectors = block_size / count;

  using Floats = typename VectorOf<float, count>::Type;
  using Ints = typename VectorOf<int32_t, count>::Type;
  using Words = typename VectorOf<uint32_t, count>::Type;
  using Octets = typename VectorOf<uint8_t, 4 * count>::Type;
};

template <class V>
using Floats = typename V::Floats;
template <class V>
using Ints = typename V::Ints;
template <class V>
using Words = typename V::Words;
template <class V>
using Octets = typename V::Octets;

#define CARAVAN_INLINE [[gnu::always_inline]] inline

/// The same bits as another type.
template <class To, class From>
CARAVAN_INLINE To as(From from) {
  return __builtin_bit_cast(To, from);
}

template <class T>
CARAVAN_INLINE T load(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
CARAVAN_INLINE void store(void* to, T value) {
  __builtin_memcpy(to, &value, sizeof value);
}

/// `value` in every lane. Subtracting zero changes nothing, not even −0, so it costs nothing.
template <class Vector, class Element>
CARAVAN_INLINE Vector splat(Element value) {
  return value - Vector{};
}

template <class V, class Integers>
CARAVAN_INLINE Floats<V> to_floats(Integers integers) {
  return __builtin_convertvector(as<Ints<V>>(integers), Floats<V>);
}

template <class T>
CARAVAN_INLINE T larger(T a, T b) {
  return a > b ? a : b;
}

template <class T>
CARAVAN_INLINE T smaller(T a, T b) {
  return a < b ? a : b;
}

/// Combines lane i with lane i + half, over and over: the tree of `add_partial_sums`.
template <class Vector, class Combine>
CARAVAN_INLINE auto fold_lanes(Vector vector, const Combine& combine) {
  using Element = std::remove_reference_t<decltype(vector[0])>;
  constexpr int half = sizeof(Vector) / sizeof(Element) / 2;
  if constexpr (half == 1) {
    return combine(vector[0], vector[1]);
  } else {
    typename VectorOf<Element, half>::Type halves[2];
    __builtin_memcpy(halves, &vector, sizeof vector);
    return fold_lanes(combine(halves[0], halves[1]), combine);
  }
}

/// The f16 in each lane's low half, converted without special instructions.
template <class V>
CARAVAN_INLINE Floats<V> widen_f16_bits(Words<V> bits) {
  const Ints<V> magnitude = as<Ints<V>>(bits & 0x7FFF);
  const Ints<V> normal = (magnitude << 13) + (112 << 23) + ((magnitude >= 0x7C00) & (112 << 23));
  const Ints<V> subnormal = as<Ints<V>>(to_floats<V>(magnitude) * 0x1p-24F);
  return as<Floats<V>>(as<Words<V>>(magnitude < 0x400 ? subnormal : normal) | (bits >> 15 << 31));
}

/// `look_up_pairs` for instruction sets with nothing better: a load and an insertion for each
/// entry.
template <class Vector>
CARAVAN_INLINE Vector look_up_one_by_one(const uint16_t* table, Vector indices) {
  static_assert(sizeof(Vector) == 16);
  const auto halves = as<VectorOf<uint64_t, 2>::Type>(indices);
  VectorOf<uint16_t, 8>::Type entries{};
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i)
    entries[i] = table[static_cast<uint16_t>(halves[i / 4] >> i % 4 * 16)];
  return as<Vector>(entries);
}

/// `value`, of which the compiler then knows nothing: it stops a rewriting that would be slower.
template <class Vector>
CARAVAN_INLINE Vector hide(Vector value) {
#if defined(__x86_64__)
  asm("" : "+v"(value));
#elif defined(__aarch64__)
  asm("" : "+w"(value));
#endif
  return value;
}

template <int value>
using Constant = std::integral_constant<int, value>;

template <class Body, int... indices>
CARAVAN_INLINE void unroll_over(const Body& body, std::integer_sequence<int, indices...> /*all*/) {
  (body(Constant<indices>()), ...);
}

/// A loop whose index is a constant expression.
template <int count, class Body>
CARAVAN_INLINE void unroll(const Body& body) {
  unroll_over(body, std::make_integer_sequence<int, count>());
}

/// Covers `count` items with calls `body(first, Constant<size>)`: runs of `most`, then smaller
/// ones. Only a few sizes occur, since each is a copy of the kernel.
template <int most, class Body>
CARAVAN_INLINE void in_runs(uint32_t count, const Body& body, uint32_t first = 0) {
  for (; count - first >= most; first += most) body(first, Constant<most>());
  if constexpr (most > 1) in_runs<(most > 8 ? 8 : most > 4 ? 4 : most - 1)>(count, body, first);
}

/// How far ahead of its reading a kernel asks for memory.
inline constexpr uint32_t prefetch_distance_bytes = 8192;

template <uint32_t bytes>
CARAVAN_INLINE void prefetch(const void* from) {
#pragma GCC unroll 16
  for (uint32_t offset = 0; offset < bytes; offset += cache_line_bytes) {
    __builtin_prefetch(static_cast<const std::byte*>(from) + offset);
  }
}

}  // namespace caravan::vector
