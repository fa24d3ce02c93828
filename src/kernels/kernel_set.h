#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/units.h"
#include "kernels/cache_page.h"
#include "kernels/tile.h"

namespace caravan {

/// 32 activations of one token, for quantized weights: value i is `scale * codes[i]`.
/// The sums spare each product the work of applying zero points and minimums.
struct alignas(16) ActivationBlock {
  int8_t codes[block_size];  ///< Never -128.
  float scale;
  float scaled_sum;           ///< scale · Σ codes
  int32_t negated_sum;        ///< −Σ codes
  int32_t negated_first_sum;  ///< −Σ of the first 16 codes
};

/// Below this largest magnitude a block is all zeros: 127 over it would overflow.
inline constexpr float vanishing_activation = 1e-30F;

/// One tile times some tokens.
struct TileProduct {
  const std::byte* tile;
  uint32_t blocks;  ///< Columns / 32.
  /// Blocks of 32 floats, or `ActivationBlock`s. Block b of token t is number b · `input_stride` +
  /// t.
  const void* input;
  bool quantized_input;  ///< Only for quantized weights.
  uint32_t input_stride;
  uint32_t tokens;
  float* out;  ///< [tokens][32], overwritten.
};

/// What follows a product, in this order, over [tokens][32] sums. A null pointer skips its step.
struct TileFinish {
  const float* sums;
  uint32_t tokens;
  const float* token_factors;  ///< Multiplied: 1/rms of the product's input.
  const float* bias;           ///< [32], added.
  bool accumulate;             ///< Adds to `out` instead of replacing it.
  float* out;
  size_t out_stride;  ///< Floats from one token to the next.
};

enum class Activation : uint8_t {
  none,
  silu,
  gelu,
  gelu_tanh,
  relu,
  soft_cap,        ///< limit · tanh(x / limit)
  clamped_swiglu,  ///< gpt-oss: g · sigmoid(1.702 g) · (up + 1), with both held within the limit
};

/// Scores are computed afresh for each run of this many absolute positions, then folded in order.
inline constexpr uint32_t attention_segment = 256;
inline constexpr uint32_t max_attention_rows = 96;

/// Queries that read one KV head of one sequence.
struct AttentionTask {
  uint32_t rows;         ///< At most `max_attention_rows`.
  const float* queries;  ///< [rows][stride]
  /// [rows]: the positions that each sees, never none. Neither end falls from row to row.
  const Range* visible;
  const float* sinks;  ///< [rows], or null: a score that takes weight but has no value.
  float scale;         ///< Multiplies each score.
  float soft_cap;      ///< 0 for none.
  CacheShape cache;
  const std::byte* pages;      ///< The head's pages, followed by `cache_slack_bytes`.
  const uint32_t* page_table;  ///< The page of each 32 positions.
  float* out;                  ///< [rows][stride]
  uint32_t stride;             ///< The head size, rounded up to whole blocks.
};

/// All that is tuned for one instruction set. Every set gives the same bits as `reference`.
/// Kernels own no memory and no thread.
struct KernelSet {
  using Multiply = void (*)(const TileProduct&);

  std::array<Multiply, weight_type_count> multiply;  ///< By `WeightType`.
  void (*finish)(const TileFinish&);
  /// values = f(values) · up, over whole blocks. `up` may be null.
  void (*activate)(Activation f, float limit, float* values, const float* up, size_t count);
  /// Quantizes `count` blocks. An infinity or a NaN spoils its block's scale, so it stays visible.
  void (*quantize)(const float* values, ActivationBlock* out, size_t count);
  /// Puts one position's key and value into a cache page. It may read to the end of their last
  /// block.
  void (*store)(CacheShape shape, const float* key, const float* value, uint32_t slot,
                std::byte* page);
  void (*attend)(const AttentionTask&);

  /// Loops that show the processor's limits; null for the reference. The last two return how many
  /// multiply-adds they did.
  struct Probes {
    void (*read)(const std::byte* from, size_t bytes);
    uint64_t (*integer_products)(const ActivationBlock& input, uint32_t rounds);
    uint64_t (*float_products)(float factor, uint32_t rounds);
  } probes;
};

struct InstructionSet {
  std::string_view name;
  const KernelSet* kernels;
};

/// Those that this processor runs, fastest first. The last is "reference".
std::vector<InstructionSet> available_instruction_sets();

/// The fastest for "auto". Fails, listing the choices, on a name that this processor cannot run.
InstructionSet choose_instruction_set(std::string_view name);

}  // namespace caravan
