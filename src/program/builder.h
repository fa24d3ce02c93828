#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "program/program.h"

namespace caravan {

/// A tensor that a description asks for.
struct TensorRequest {
  std::string name;
  uint32_t rows;  ///< 1 for a vector.
  uint32_t columns;
  uint32_t matrices = 1;
  bool required = true;
};

/// Gives a tensor's type, or nothing if an optional one is absent. Fails on a missing required
/// tensor and on another shape.
using TensorLookup = std::function<std::optional<WeightType>(const TensorRequest&)>;

/// A result within a description.
enum class Value : uint32_t {};

struct AttentionOptions {
  uint32_t window = 0;
  float scale;
  float soft_cap = 0;
  bool sinks = false;
};

struct FeedForwardOptions {
  AxisId hidden;
  Activation activation;
  bool gated = true;
  float limit = 0;
};

struct ExpertOptions {
  AxisId experts;
  uint32_t active;
  bool normalize;
};

/// Turns a family's description into a Program. It decides which values are quantized and which are
/// gathered, from the weights' types alone, so one node does the very arithmetic of many.
///
/// Names are those of `Checkpoint`, without the layer's prefix and the ending. A matrix's bias is
/// used if the model has one.
class ProgramBuilder {
 public:
  ProgramBuilder(TensorLookup lookup, bool quantize_activations);

  AxisId axis(Axis axis);
  /// Names refer to this layer's tensors until the next call; with none, to the model's own.
  /// Layers come in order, and only the embedding's value and angles pass from one to the next.
  void enter_layer(std::optional<uint32_t> layer);

  /// `positions` is the length of a table of position embeddings, if there is one.
  Value embed(AxisId width, uint32_t vocabulary_size, float scale = 1, uint32_t positions = 0);

  Value rms_norm(Value input, std::string_view name, float epsilon);
  Value layer_norm(Value input, std::string_view name, float epsilon);
  Value linear(Value input, std::string_view name, AxisId rows);
  /// residual += term, which must be the latest result.
  void add(Value residual, Value term);
  /// residual += rms_norm(term)
  void add_normalized(Value residual, Value term, std::string_view name, float epsilon);

  Value rotary_angles(std::vector<float> frequencies, float factor);
  void normalize_heads(Value heads, std::string_view name, float epsilon);
  void rotate(Value heads, Value angles);
  Value attention(Value queries, Value keys, Value values, const AttentionOptions& options);

  Value feed_forward(Value input, const FeedForwardOptions& options);
  Value experts(Value input, const FeedForwardOptions& options, const ExpertOptions& mixture);

  /// Ends the description with the output matrix, which is the embedding if `tied`.
  Program logits(Value input, AxisId vocabulary, bool tied, float soft_cap = 0);

 private:
  /// The forms in which a value exists so far.
  struct Forms {
    AxisId axis;
    std::optional<BufferId> floats;
    std::optional<BufferId> quantized;  ///< Always whole.
    bool floats_whole = false;
    /// After an RMS norm the value is still to be multiplied by `factors`, made from `squares`.
    std::optional<BufferId> squares;
    std::optional<BufferId> factors;
    float epsilon = 0;
  };

  /// A product's weights, and the form in which they want their input.
  struct Operand {
    WeightId matrix;
    std::optional<WeightId> bias;
    bool quantized;
    std::optional<WeightId> order;
  };

  Forms& forms(Value value) { return values_[static_cast<size_t>(value)]; }
  Value new_value(BufferId id);
  BufferId new_buffer(std::string_view name, AxisId axis, Storage storage, Reach reach,
                      uint32_t rows_per_token = 1);
  Buffer& buffer(BufferId id) { return program_.buffers[static_cast<size_t>(id)]; }
  AxisId plain_axis(uint32_t length);
  void emit(Operation operation) { program_.operations.push_back(std::move(operation)); }

  WeightId add_weight(Weight weight);
  std::optional<WeightId> vector(const std::string& name, AxisId axis, Reach reach,
                                 bool required = true, uint32_t matrices = 1);
  Operand operand(std::string_view name, AxisId rows, AxisId columns, Reach reach = Reach::own,
                  uint32_t matrices = 1);

  void make_whole(Forms& value, BufferId id, bool already_whole);
  BufferId whole_floats(Value value);
  BufferId input_for(Value value, const Operand& operand);
  Project product(Value input, const Operand& operand);
  Value project(Project operation, Storage storage, uint32_t rows_per_token = 1);
  Value hidden_layers(Value input, const FeedForwardOptions& options,
                      std::optional<BufferId> routing);

  TensorLookup lookup_;
  bool quantize_activations_;
  std::string prefix_;
  Program program_;
  std::vector<Forms> values_;
  std::map<uint32_t, AxisId> plain_axes_;
};

}  // namespace caravan
