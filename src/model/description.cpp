#include "model/description.h"

#include <cmath>

#include "model/rope.h"

namespace caravan {
namespace {

Activation activation_of(const ModelSpec& spec) {
  switch (spec.activation) {
    case ModelSpec::Activation::gelu: return Activation::gelu;
    case ModelSpec::Activation::gelu_tanh: return Activation::gelu_tanh;
    case ModelSpec::Activation::relu: return Activation::relu;
    case ModelSpec::Activation::silu: break;
  }
  return Activation::silu;
}

}  // namespace

Description::Description(ProgramBuilder& builder, const ModelSpec& spec, uint32_t context)
    : builder_(builder),
      spec_(spec),
      context_(context),
      width_(builder.axis({"width", spec.width})),
      hidden_(builder.axis({"feed-forward", spec.ffn_width})),
      query_heads_(builder.axis({"query heads", spec.head_count * spec.head_size, spec.head_size})),
      kv_heads_(builder.axis(
          {"KV heads", spec.kv_head_count * spec.head_size, spec.head_size, query_heads_})),
      experts_(builder.axis({"experts", spec.expert_count})),
      vocabulary_(builder.axis({"vocabulary", spec.vocabulary_size})) {}

bool Description::next_layer() {
  layer_ = layer_ ? *layer_ + 1 : 0;
  if (layer_ == spec_.layer_count) layer_.reset();
  builder_.enter_layer(layer_);
  return layer_.has_value();
}

Value Description::embed(float scale) {
  return builder_.embed(width_, spec_.vocabulary_size, scale);
}

Value Description::embed_with_positions() {
  return builder_.embed(width_, spec_.vocabulary_size, 1, spec_.trained_context);
}

Value Description::rms_norm(Value x, std::string_view name) {
  return builder_.rms_norm(x, name, spec_.norm_epsilon);
}

Value Description::layer_norm(Value x, std::string_view name) {
  return builder_.layer_norm(x, name, spec_.norm_epsilon);
}

void Description::add_normalized(Value residual, Value term, std::string_view name) {
  builder_.add_normalized(residual, term, name, spec_.norm_epsilon);
}

Value Description::self_attention(Value x, AttentionTraits traits) {
  const uint32_t window = spec_.windows.empty() ? 0 : spec_.windows.at(layer_.value());
  const Value queries = builder_.linear(x, "attn_q", query_heads_);
  const Value keys = builder_.linear(x, "attn_k", kv_heads_);
  const Value values = builder_.linear(x, "attn_v", kv_heads_);
  if (traits.head_norms) {
    builder_.normalize_heads(queries, "attn_q_norm", spec_.norm_epsilon);
    builder_.normalize_heads(keys, "attn_k_norm", spec_.norm_epsilon);
  }
  if (traits.rope && spec_.rope.values != 0) {
    const Value angles = rotary_angles(window);
    builder_.rotate(queries, angles);
    builder_.rotate(keys, angles);
  }
  const float scale = spec_.attention_scale != 0
                          ? spec_.attention_scale
                          : 1 / std::sqrt(static_cast<float>(spec_.head_size));
  const Value heads = builder_.attention(queries, keys, values,
                                         {window, scale, spec_.attention_soft_cap, traits.sinks});
  return builder_.linear(heads, "attn_output", width_);
}

Value Description::rotary_angles(uint32_t window) {
  const bool local = window != 0 && spec_.window_rope.values != 0;
  std::optional<Value>& angles = local ? window_angles_ : angles_;
  if (!angles) {
    RopeTable table = rope_table(local ? spec_.window_rope : spec_.rope, context_);
    angles = builder_.rotary_angles(std::move(table.frequencies), table.factor);
  }
  return *angles;
}

Value Description::plain_ffn(Value x) {
  return builder_.feed_forward(x, {hidden_, activation_of(spec_), false});
}

Value Description::gated_ffn(Value x) {
  return builder_.feed_forward(x, {hidden_, activation_of(spec_)});
}

Value Description::experts(Value x, std::optional<Activation> activation) {
  if (spec_.expert_count == 0) {
    fail("the model is a {} but gives no number of experts. Download it again.", spec_.family);
  }
  return builder_.experts(
      x, {hidden_, activation.value_or(activation_of(spec_)), true, spec_.swiglu_limit},
      {experts_, spec_.active_expert_count, spec_.normalize_expert_weights});
}

Program Description::logits(Value x) {
  return builder_.logits(x, vocabulary_, spec_.tied_output, spec_.logit_soft_cap);
}

}  // namespace caravan
