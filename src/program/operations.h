#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "base/fields.h"
#include "kernels/kernel_set.h"

// What a Program is made of. Each operation runs for all tokens of a Step, and none adds up results
// from different nodes: every value is computed whole, by one node or identically by all.

namespace caravan {

enum class AxisId : uint32_t {};
enum class BufferId : uint32_t {};
enum class WeightId : uint32_t {};

/// How much of an axis a node computes or holds.
enum class Reach : uint8_t { own, all };

struct Linear {
  BufferId input;
  WeightId matrix;
  std::optional<WeightId> bias;
  CARAVAN_FIELDS(input, matrix, bias)
};

/// activation(linear) · up, for the rows that the node holds.
struct Project {
  Linear linear;
  std::optional<Linear> up;
  std::optional<BufferId> factors;  ///< Multiply each product before its bias is added.
  Activation activation = Activation::none;
  float limit = 0;  ///< Of the activation.
  /// With a routing, the input has a row for each slot, which meets its expert's matrix. If it
  /// accumulates, each token gets its slots' weighted results, in the order of the experts' ids.
  std::optional<BufferId> routing;
  BufferId output;
  bool accumulate = false;  ///< Adds to the output.
  CARAVAN_FIELDS(linear, up, factors, activation, limit, routing, output, accumulate)
};

/// The first half of an RMS norm: multiplies by its weights and notes each block's sum of squares.
struct Weigh {
  BufferId input;
  WeightId weights;
  Reach reach;
  BufferId output;
  BufferId squares;
  CARAVAN_FIELDS(input, weights, reach, output, squares)
};

/// The second half: 1/rms for each token, to be applied after the next product.
struct InverseRms {
  BufferId squares;
  float epsilon;
  BufferId output;
  CARAVAN_FIELDS(squares, epsilon, output)
};

/// output += input · factors
struct AddScaled {
  BufferId input;
  BufferId factors;
  BufferId output;
  CARAVAN_FIELDS(input, factors, output)
};

struct LayerNorm {
  BufferId input;
  WeightId weights;
  WeightId bias;
  float epsilon;
  BufferId output;
  CARAVAN_FIELDS(input, weights, bias, epsilon, output)
};

struct Quantize {
  BufferId input;
  Reach reach;
  BufferId output;
  CARAVAN_FIELDS(input, reach, output)
};

/// output[i] = input[order[i]], for a matrix whose columns are stored in another order.
struct Reorder {
  BufferId input;
  WeightId order;
  BufferId output;
  CARAVAN_FIELDS(input, order, output)
};

/// Every node gets the other nodes' blocks, of all these buffers in one exchange.
struct Gather {
  std::vector<BufferId> buffers;
  CARAVAN_FIELDS(buffers)
};

/// An RMS norm of each head, in place.
struct NormalizeHeads {
  BufferId heads;
  WeightId weights;
  float epsilon;
  CARAVAN_FIELDS(heads, weights, epsilon)
};

/// The cosines and sines of each token's position.
struct RotaryAngles {
  std::vector<float> frequencies;
  float factor;
  BufferId output;
  CARAVAN_FIELDS(frequencies, factor, output)
};

/// Turns each head, in place.
struct Rotate {
  BufferId heads;
  BufferId angles;
  CARAVAN_FIELDS(heads, angles)
};

/// Stores the keys and values in its own cache, then attends causally over that.
struct Attend {
  BufferId queries;
  BufferId keys;
  BufferId values;
  uint32_t page_pool;  ///< An index into `Program::windows`.
  float scale;
  float soft_cap;
  std::optional<WeightId> sinks;
  BufferId output;
  bool outputs_only = false;  ///< Tokens whose logits nobody wants need only be stored.
  CARAVAN_FIELDS(queries, keys, values, page_pool, scale, soft_cap, sinks, output, outputs_only)
};

inline constexpr uint32_t max_experts = 1024;

/// Chooses each token's experts. Each choice is a slot, and slots are sorted by expert.
struct Route {
  BufferId scores;
  bool normalize;
  BufferId output;
  CARAVAN_FIELDS(scores, normalize, output)
};

/// Copies each token's row to its slots.
struct Dispatch {
  BufferId input;
  BufferId routing;
  BufferId output;
  CARAVAN_FIELDS(input, routing, output)
};

/// Follows the last attention. From here on only the tokens whose logits are wanted exist, and
/// these buffers drop the rows of the others.
struct KeepOutputs {
  std::vector<BufferId> buffers;
  CARAVAN_FIELDS(buffers)
};

using Operation =
    std::variant<Project, Weigh, InverseRms, AddScaled, LayerNorm, Quantize, Reorder, Gather,
                 NormalizeHeads, RotaryAngles, Rotate, Attend, Route, Dispatch, KeepOutputs>;

}  // namespace caravan
