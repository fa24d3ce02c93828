#pragma once

#include <optional>
#include <string_view>

#include "formats/model_spec.h"
#include "program/builder.h"

namespace caravan {

/// The words in which a family is described: a ProgramBuilder with one model's sizes filled in.
class Description {
 public:
  Description(ProgramBuilder& builder, const ModelSpec& spec, uint32_t context);

  const ModelSpec& spec() const { return spec_; }

  /// Moves to the first or the next layer; false after the last.
  bool next_layer();

  Value embed(float scale = 1);
  /// With a learned embedding of each position added.
  Value embed_with_positions();

  Value rms_norm(Value x, std::string_view name);
  Value layer_norm(Value x, std::string_view name);
  void add(Value residual, Value term) { builder_.add(residual, term); }
  void add_normalized(Value residual, Value term, std::string_view name);

  struct AttentionTraits {
    bool head_norms = false;  ///< An RMS norm on each query and key head, before rope.
    bool sinks = false;
    bool rope = true;  ///< If the model has one.
  };
  /// From the Q, K and V matrices to the output matrix, with the layer's window and rope.
  Value self_attention(Value x, AttentionTraits traits);
  Value self_attention(Value x) { return self_attention(x, {}); }

  Value plain_ffn(Value x);
  Value gated_ffn(Value x);
  Value experts(Value x, std::optional<Activation> activation = std::nullopt);

  Program logits(Value x);

 private:
  Value rotary_angles(uint32_t window);

  ProgramBuilder& builder_;
  const ModelSpec& spec_;
  uint32_t context_;
  std::optional<uint32_t> layer_;
  AxisId width_, hidden_, query_heads_, kv_heads_, experts_, vocabulary_;
  std::optional<Value> angles_, window_angles_;
};

}  // namespace caravan
