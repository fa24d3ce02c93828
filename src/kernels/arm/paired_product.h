#pragma once

#include <arm_neon.h>

#include "kernels/vector/block_reader.h"
#include "kernels/vector/functions.h"

// Batches on processors with dot products: two tokens at a time against all 32 rows, whose sums
// stay in 16 registers. These processors run out of vector pipes long before load pipes, so
// whatever a load can bring is prepared in the panel.
//
// Four rows of two tokens make two vectors of sums, i = 0 and 1. `V` says how they share them:
//
//   pair(a, b, i)                      vector i, from each token's four lanes; its own inverse
//   pair_quads(a, b, i)                the same for two quads of codes
//   add_products(sums, codes, x)       16 columns: four paired quads, times paired activations
//   row_vectors                        1 if both vectors have the same rows, otherwise 2

namespace caravan::vector {

/// 256 columns of a tile, unpacked to signed bytes, in the order in which they are read.
template <class V, class Codes>
struct PairedPanel {
  static constexpr uint32_t most_blocks = 8;
  static constexpr int parts = block_size / Codes::group;

  /// One group of four rows.
  struct Rows {
    Words<V> codes[Codes::quads];
    /// `integer_rounder`. A sum that starts there becomes a float by a subtraction, which takes
    /// half as long as a conversion.
    Ints<V> starts[2];
    Floats<V> scales[V::row_vectors];
    Floats<V> minimums[V::row_vectors];

    void keep(auto& quad_at, Floats<V> scale, Floats<V> minimum) {
      const auto signed_quad = [&](int quad) {
        return as<Words<V>>(as<Octets<V>>(quad_at(quad)) - uint8_t{Codes::zero});
      };
#pragma GCC unroll 4
      for (int quad = 0; quad < Codes::quads; quad += 2) {
        const Words<V> first = signed_quad(quad);
        const Words<V> second = signed_quad(quad + 1);
        codes[quad] = V::pair_quads(first, second, 0);
        codes[quad + 1] = V::pair_quads(first, second, 1);
      }
      starts[0] = starts[1] = as<Ints<V>>(splat<Floats<V>>(integer_rounder));
#pragma GCC unroll 2
      for (int i = 0; i < V::row_vectors; ++i) {
        scales[i] = V::pair(scale, scale, i);
        if constexpr (Codes::has_minimum) minimums[i] = V::pair(minimum, minimum, i);
      }
    }
  };

  Rows groups[most_blocks * parts][V::block_vectors];
  uint32_t blocks;
};

/// Unpacks `panel.blocks` blocks, and returns where the next ones start.
template <class V, class Format>
[[gnu::flatten, gnu::noinline]] const std::byte* fill_paired_panel(
    PairedPanel<V, typename Format::Codes>& panel, const std::byte* block) {
  using Codes = typename Format::Codes;
  const auto* end = panel.groups + panel.blocks * panel.parts;
  for (auto* groups = panel.groups; groups < end; groups += Format::block_values / Codes::group) {
#pragma GCC unroll 1
    for (int v = 0; v < V::block_vectors; ++v) {
      Format::unpack(BlockReader<V, Format::type>(block, v * V::lanes),
                     [&](int group, auto quad_at, Floats<V> scale, Floats<V> minimum) {
                       groups[group][v].keep(quad_at, scale, minimum);
                     });
    }
    block += block_shape(Format::type).tile_bytes();
  }
  return block;
}

/// Two neighbours, which the compiler must load together, and so loads in one instruction.
template <class Vector>
CARAVAN_INLINE void load_two(Vector* to, const Vector* from) {
  Vector first = from[0];
  Vector second = from[1];
  asm("" : "+w"(first), "+w"(second));
  to[0] = first;
  to[1] = second;
}

/// One group of two tokens' activations, in registers.
template <class V, class Codes>
class TokenPair {
  using F = Floats<V>;
  using Rows = typename PairedPanel<V, Codes>::Rows;

 public:
  TokenPair(const ActivationBlock& a, const ActivationBlock& b, int part) {
#pragma GCC unroll 4
    for (int i = 0; i < 2 * runs; ++i) {
      const int at = part * Codes::group + i / 2 * 16;
      codes_[i] = V::pair(load<Words<V>>(a.codes + at), load<Words<V>>(b.codes + at), i % 2);
    }
#pragma GCC unroll 2
    for (int i = 0; i < 2; ++i) {
      scales_[i] = V::pair(splat<F>(a.scale), splat<F>(b.scale), i);
      totals_[i] = V::pair(splat<F>(total(a, part)), splat<F>(total(b, part)), i);
    }
  }

  /// Adds the group's share to four rows' sums: the formula of `reference::dot`.
  void add(F (&sums)[2], const Rows& rows) const {
    Ints<V> dots[2];
    load_two(dots, rows.starts);
#pragma GCC unroll 2
    for (int run = 0; run < runs; ++run) {
      Words<V> codes[4];
      load_two(codes, rows.codes + 4 * run);
      load_two(codes + 2, rows.codes + 4 * run + 2);
      V::add_products(dots, codes, codes_ + 2 * run);
    }
    F scales[2];
    load_row_values(scales, rows.scales);
#pragma GCC unroll 2
    for (int i = 0; i < 2; ++i) {
      sums[i] = V::fma(as<F>(dots[i]) - integer_rounder, scales[i] * scales_[i], sums[i]);
    }
    if constexpr (Codes::has_minimum) {
      F minimums[2];
      load_row_values(minimums, rows.minimums);
      sums[0] = V::fma(-minimums[0], totals_[0], sums[0]);
      sums[1] = V::fma(-minimums[1], totals_[1], sums[1]);
    }
  }

 private:
  static constexpr int runs = Codes::group / 16;

  static void load_row_values(F* to, const F* from) {
    if constexpr (V::row_vectors == 2) return load_two(to, from);
    to[0] = to[1] = *from;
  }

  static float total(const ActivationBlock& input, int part) {
    if constexpr (Codes::group == block_size) return input.scaled_sum;
    const int32_t first = input.negated_first_sum;
    return input.scale * static_cast<float>(part == 0 ? -first : first - input.negated_sum);
  }

  Words<V> codes_[2 * runs];
  F scales_[2];
  F totals_[2];
};

/// Continues the sums of a token and of the one `other` further on. With 0, both are the same.
template <class V, class Codes>
[[gnu::flatten, gnu::noinline]] void multiply_pair(const PairedPanel<V, Codes>& panel,
                                                   const ActivationBlock* inputs, size_t stride,
                                                   float* out, size_t other) {
  using F = Floats<V>;
  float* other_out = out + other * block_size;
  F sums[V::block_vectors][2];
#pragma GCC unroll 8
  for (int v = 0; v < V::block_vectors; ++v) {
    const auto a = load<F>(out + v * V::lanes);
    const auto b = load<F>(other_out + v * V::lanes);
    sums[v][0] = V::pair(a, b, 0);
    sums[v][1] = V::pair(a, b, 1);
  }
  const auto* group = panel.groups;
  for (uint32_t left = panel.blocks; left > 0; --left, inputs += stride) {
#pragma GCC unroll 1
    for (int part = 0; part < panel.parts; ++part, ++group) {
      const TokenPair<V, Codes> tokens(inputs[0], inputs[other], part);
#pragma GCC unroll 8
      for (int v = 0; v < V::block_vectors; v += 4) {
        // Hidden, so that offsets count from here: a load of two reaches only 1 KiB.
        const auto* rows = *group + v;
        asm("" : "+r"(rows));
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i) tokens.add(sums[v + i], rows[i]);
      }
    }
  }
#pragma GCC unroll 8
  for (int v = 0; v < V::block_vectors; ++v) {
    store(out + v * V::lanes, V::pair(sums[v][0], sums[v][1], 0));
    store(other_out + v * V::lanes, V::pair(sums[v][0], sums[v][1], 1));
  }
}

template <class V, class Format>
void multiply_in_pairs(const TileProduct& product) {
  __builtin_memset(product.out, 0, sizeof(float) * product.tokens * block_size);
  PairedPanel<V, typename Format::Codes> panel;
  const std::byte* next = product.tile;
  for (uint32_t done = 0; done < product.blocks; done += panel.blocks) {
    panel.blocks = smaller(product.blocks - done, panel.most_blocks);
    const std::byte* block = next;
    next = fill_paired_panel<V, Format>(panel, block);
    const auto* inputs =
        static_cast<const ActivationBlock*>(product.input) + size_t{done} * product.input_stride;
    // Each pair asks for its share of the next panel, so that fetching overlaps computing.
    const size_t share = (next - block) / (product.tokens / 2 + 1);
    const std::byte* ahead = next;
    for (size_t token = 0; token < product.tokens; token += 2) {
      for (; ahead < next + (token / 2 + 1) * share; ahead += cache_line_bytes) {
        __builtin_prefetch(ahead, 0, 2);
      }
      multiply_pair(panel, inputs + token, product.input_stride, product.out + token * block_size,
                    token + 1 < product.tokens ? 1 : 0);
    }
  }
}

}  // namespace caravan::vector
