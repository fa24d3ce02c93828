#pragma once

#include "kernels/kernel_set.h"
#include "kernels/vector/block_reader.h"
#include "kernels/vector/float_product.h"

namespace caravan::vector {

/// −zero · Σ activations: where the integer sum of part `part` of a block starts.
template <class V, class Codes>
CARAVAN_INLINE Ints<V> zero_point_term(const ActivationBlock& input, int part) {
  constexpr int zero = Codes::full_range ? V::byte_zero : Codes::zero;
  if constexpr (zero == 0) return Ints<V>{};
  // Hidden, or the compiler does this arithmetic on scalars and pays for moving them across.
  const Ints<V> whole = hide(splat<Ints<V>>(input.negated_sum));
  const Ints<V> first = hide(splat<Ints<V>>(input.negated_first_sum));
  return (Codes::group == 32 ? whole : part == 0 ? first : whole - first) * zero;
}

/// A `Dot` that accumulates in 32 bits starts from the zero point's term for free. One without a
/// `start` gets it at the end, which leaves it a register more until then.
template <class V, class Codes, class Dot>
CARAVAN_INLINE void start_dot(Dot& dot, const ActivationBlock& input, int part) {
  if constexpr (requires { &Dot::start; }) dot.start(zero_point_term<V, Codes>(input, part));
}

template <class V, class Codes, class Dot>
CARAVAN_INLINE Ints<V> finish_dot(const Dot& dot, const ActivationBlock& input, int part) {
  if constexpr (requires { &Dot::start; }) return dot.total();
  return dot.total() + zero_point_term<V, Codes>(input, part);
}

/// Adds one group's share to `sum`: the formula of `reference::dot`.
template <class V, class Codes, class Dot>
CARAVAN_INLINE Floats<V> add_group(Floats<V> sum, const Dot& dot, Floats<V> scale,
                                   Floats<V> minimum, const ActivationBlock& input, int part) {
  sum = V::fma(to_floats<V>(finish_dot<V, Codes>(dot, input, part)), scale * input.scale, sum);
  if constexpr (!Codes::has_minimum) {
    return sum;
  } else if constexpr (Codes::group == 32) {
    return V::fma(-minimum, splat<Floats<V>>(input.scaled_sum), sum);
  } else {
    const Ints<V> first = hide(splat<Ints<V>>(input.negated_first_sum));
    const Ints<V> total = part == 0 ? -first : first - input.negated_sum;
    return V::fma(-minimum, to_floats<V>(total) * input.scale, sum);
  }
}

/// A token or a few: bound by memory, so codes go from the tile straight into the sums.
template <class V, class Format, int tokens>
[[gnu::flatten, gnu::noinline]] void multiply_few(const TileProduct& product) {
  using Codes = typename Format::Codes;
  constexpr uint32_t block_bytes = block_shape(Format::type).tile_bytes();
  constexpr uint32_t inputs_per_block = Format::block_values / block_size;
  constexpr uint32_t group_bytes =
      block_bytes / V::block_vectors / (Format::block_values / Codes::group);
  // Requests between the products read 5% faster than bursts, but narrow vectors would repeat them.
  constexpr bool spread_prefetch = inputs_per_block > 1 || V::lanes > 4;
  constexpr int parts = block_size / Codes::group;
  const size_t stride = product.input_stride;
  const auto* inputs = static_cast<const ActivationBlock*>(product.input);
  const std::byte* block = product.tile;

  Floats<V> sums[V::block_vectors][tokens] = {};
  for (uint32_t left = product.blocks / inputs_per_block; left > 0; --left) {
    // A block is not read in order, so the distance counts from its end.
    const std::byte* ahead = block + block_bytes + prefetch_distance_bytes;
    const auto add_block = [&](int v) {
      Floats<V> sum[tokens];
      unroll<tokens>([&](auto t) { sum[t] = sums[v][t]; });
      // Hidden, or the compiler loads many activations ahead of the loop and spills them.
      const ActivationBlock* next_input = inputs;
      if constexpr (inputs_per_block * tokens > 1) asm volatile("" : "+r"(next_input));
      const auto add = [&](int group, auto quad_at, Floats<V> scale, Floats<V> minimum) {
        const ActivationBlock* input = next_input;
        const int part = group % parts;
        if (part == parts - 1) next_input += stride;
        typename V::template Dot<Codes> dots[tokens];
        unroll<tokens>([&](auto t) { start_dot<V, Codes>(dots[t], input[t], part); });
        unroll<Codes::quads>([&](auto quad) {
          const Words<V> codes = quad_at(quad);
          unroll<tokens>(
              [&](auto t) { dots[t].add(codes, input[t].codes + part * Codes::group, quad); });
          constexpr uint32_t offset = quad * cache_line_bytes;
          if constexpr (spread_prefetch && offset < group_bytes) __builtin_prefetch(ahead + offset);
        });
        ahead += group_bytes;
        unroll<tokens>([&](auto t) {
          sum[t] = add_group<V, Codes>(sum[t], dots[t], scale, minimum, input[t], part);
        });
      };
      Format::unpack(BlockReader<V, Format::type>(block, v * V::lanes), add);
      unroll<tokens>([&](auto t) { sums[v][t] = sum[t]; });
    };
    if constexpr (inputs_per_block == 1) {
      if constexpr (!spread_prefetch) prefetch<block_bytes>(ahead);
#pragma GCC unroll 8
      for (int v = 0; v < V::block_vectors; ++v) add_block(v);
    } else {
#pragma GCC unroll 1
      for (int v = 0; v < V::block_vectors; ++v) add_block(v);
    }
    block += block_bytes;
    inputs += inputs_per_block * stride;
  }
#pragma GCC unroll 8
  for (int v = 0; v < V::block_vectors; ++v) {
    unroll<tokens>([&](auto t) { store(product.out + t * block_size + v * V::lanes, sums[v][t]); });
  }
}

/// 256 columns of a tile, unpacked: it stays in the first-level cache while all tokens pass.
template <class V, class Codes>
struct Panel {
  static constexpr uint32_t most_blocks = 8;
  static constexpr int parts = block_size / Codes::group;

  struct Group {
    Words<V> codes[Codes::quads][V::block_vectors];
    Floats<V> scales[V::block_vectors];
    Floats<V> minimums[V::block_vectors];
  };

  Group groups[most_blocks * parts];
  uint32_t blocks;
};

/// Asks for a later panel's weights bit by bit, so that fetching overlaps computing.
struct PrefetchCursor {
  const std::byte* next;
  uint32_t step_bytes;

  CARAVAN_INLINE void advance() {
    for (uint32_t offset = 0; offset < step_bytes; offset += cache_line_bytes) {
      __builtin_prefetch(next + offset, 0, 2);
    }
    next += step_bytes;
  }
};

template <class V, class Codes, int tokens>
CARAVAN_INLINE void multiply_panel_tokens(const Panel<V, Codes>& panel, int first_vector,
                                          const ActivationBlock* inputs, size_t stride, float* out,
                                          PrefetchCursor& upcoming) {
  using Dot = typename V::template Dot<Codes>;
  constexpr int vectors = Dot::vectors;
  const auto for_each = [](const auto& visit) {
#pragma GCC unroll 8
    for (int t = 0; t < tokens; ++t) {
#pragma GCC unroll 8
      for (int v = 0; v < vectors; ++v) visit(t, v);
    }
  };
  const auto out_at = [&](int t, int v) {
    return out + t * block_size + (first_vector + v) * V::lanes;
  };

  Floats<V> sums[tokens][vectors];
  for_each([&](int t, int v) { sums[t][v] = load<Floats<V>>(out_at(t, v)); });
  const auto* group = panel.groups;
  for (uint32_t left = panel.blocks; left > 0; --left, inputs += stride) {
    upcoming.advance();
    // A long row's activations do not stay in the second-level cache from one tile to the next.
    if constexpr (tokens == Dot::tokens) prefetch<sizeof(*inputs) * tokens>(inputs + 2 * tokens);
#pragma GCC unroll 2
    for (int part = 0; part < panel.parts; ++part, ++group) {
      Dot dots[tokens][vectors];
      for_each([&](int t, int v) { start_dot<V, Codes>(dots[t][v], inputs[t], part); });
      unroll<Codes::quads>([&](auto quad) {
        for_each([&](int t, int v) {
          dots[t][v].add(group->codes[quad][first_vector + v],
                         inputs[t].codes + part * Codes::group, quad);
        });
      });
      for_each([&](int t, int v) {
        sums[t][v] = add_group<V, Codes>(sums[t][v], dots[t][v], group->scales[first_vector + v],
                                         group->minimums[first_vector + v], inputs[t], part);
      });
    }
  }
  for_each([&](int t, int v) { store(out_at(t, v), sums[t][v]); });
}

/// Formats with the same coding share this, so types do not multiply kernels.
template <class V, class Codes>
[[gnu::flatten, gnu::noinline]] void multiply_panel(const Panel<V, Codes>& panel,
                                                    const ActivationBlock* inputs,
                                                    const TileProduct& product,
                                                    const std::byte* next, uint32_t next_bytes) {
  using Dot = typename V::template Dot<Codes>;
  const uint32_t runs = (product.tokens + Dot::tokens - 1) / Dot::tokens;
  const uint32_t steps = runs * panel.blocks * (V::block_vectors / Dot::vectors);
  // With few tokens a panel is done before memory answers, so asking one panel ahead is too late.
  PrefetchCursor upcoming{next + prefetch_distance_bytes, (next_bytes + steps - 1) / steps};
  in_runs<Dot::tokens>(product.tokens, [&](uint32_t first, auto count) {
#pragma GCC unroll 1
    for (int v = 0; v < V::block_vectors; v += Dot::vectors) {
      multiply_panel_tokens<V, Codes, count>(panel, v, inputs + first, product.input_stride,
                                             product.out + first * block_size, upcoming);
    }
  });
}

/// For inputs that stay floats: the weights' exact values, a block at a time.
template <class V, class Codes>
[[gnu::flatten, gnu::noinline]] void multiply_panel_by_floats(const Panel<V, Codes>& panel,
                                                              const float* inputs,
                                                              const TileProduct& product) {
  Floats<V> columns[block_size][V::block_vectors];
  for (size_t block = 0; block < panel.blocks; ++block) {
#pragma GCC unroll 1
    for (uint32_t i = 0; i < block_size; ++i) {
      const auto& group = panel.groups[block * panel.parts + i / Codes::group];
      for (int v = 0; v < V::block_vectors; ++v) {
        Words<V> codes = group.codes[i % Codes::group / 4][v];
        if constexpr (Codes::full_range) codes ^= V::byte_zero * each_byte;
        const Ints<V> code = as<Ints<V>>(codes << (24 - i % 4 * 8)) >> 24;
        columns[i][v] = group.scales[v] * to_floats<V>(code - Codes::zero);
        if constexpr (Codes::has_minimum) columns[i][v] -= group.minimums[v];
      }
    }
    add_float_block<V>(columns, inputs + block * product.input_stride * block_size, product);
  }
}

/// Unpacks `panel.blocks` blocks, and returns where the next ones start.
template <class V, class Format>
[[gnu::flatten, gnu::noinline]] const std::byte* fill_panel(Panel<V, typename Format::Codes>& panel,
                                                            const std::byte* block) {
  using Codes = typename Format::Codes;
  auto* groups = panel.groups;
  for (uint32_t left = panel.blocks * block_size / Format::block_values; left > 0; --left) {
#pragma GCC unroll 1
    for (int v = 0; v < V::block_vectors; ++v) {
      const auto keep = [&](int group, auto quad_at, Floats<V> scale, Floats<V> minimum) {
        unroll<Codes::quads>([&](auto quad) { groups[group].codes[quad][v] = quad_at(quad); });
        groups[group].scales[v] = scale;
        if constexpr (Codes::has_minimum) groups[group].minimums[v] = minimum;
      };
      Format::unpack(BlockReader<V, Format::type>(block, v * V::lanes), keep);
    }
    block += block_shape(Format::type).tile_bytes();
    groups += Format::block_values / Codes::group;
  }
  return block;
}

/// Each count is a copy of the kernel. With 32 wide registers it beats the panel by a quarter for
/// the two commonest plain types, and loses for the K types, whose unrolled blocks are long.
template <class V, class Format>
inline constexpr int few_tokens = V::lanes == 16 && (Format::type == WeightType::q4_0 ||
                                                     Format::type == WeightType::q8_0)
                                      ? 8
                                      : 1;

template <class V, class Format>
void multiply_quantized(const TileProduct& product) {
  if (product.quantized_input && product.tokens - 1 < few_tokens<V, Format>) {
    return unroll<few_tokens<V, Format>>([&](auto less_one) {
      if (product.tokens == less_one + 1) multiply_few<V, Format, less_one + 1>(product);
    });
  }
  if constexpr (requires { V::template multiply_batch<Format>(product); }) {
    if (product.quantized_input) return V::template multiply_batch<Format>(product);
  }

  __builtin_memset(product.out, 0, sizeof(float) * product.tokens * block_size);
  Panel<V, typename Format::Codes> panel;
  const std::byte* block = product.tile;
  for (uint32_t done = 0; done < product.blocks; done += panel.blocks) {
    panel.blocks = smaller(product.blocks - done, panel.most_blocks);
    const std::byte* next = fill_panel<V, Format>(panel, block);
    const size_t first = size_t{done} * product.input_stride;
    if (product.quantized_input) {
      multiply_panel(panel, static_cast<const ActivationBlock*>(product.input) + first, product,
                     next, static_cast<uint32_t>(next - block));
    } else {
      multiply_panel_by_floats(panel, static_cast<const float*>(product.input) + first * block_size,
                               product);
    }
    block = next;
  }
}

}  // namespace caravan::vector
