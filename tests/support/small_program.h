#pragma once

#include <memory>

#include "program/builder.h"

namespace caravan {

struct SmallShape {
  uint32_t width = 96;
  uint32_t hidden = 160;
  uint32_t heads = 9;
  uint32_t kv_heads = 3;
  uint32_t head_size = 32;
  uint32_t vocabulary = 301;
  WeightType type = WeightType::f16;
};

/// Two layers: the first has a window and experts, the second neither.
inline std::shared_ptr<const Program> small_program(const SmallShape& shape = {}) {
  ProgramBuilder builder(
      [&](const TensorRequest& request) {
        return request.required ? std::optional(shape.type) : std::nullopt;
      },
      true);
  const AxisId width = builder.axis({"width", shape.width});
  const AxisId heads = builder.axis({"heads", shape.heads * shape.head_size, shape.head_size});
  const AxisId kv_heads =
      builder.axis({"KV heads", shape.kv_heads * shape.head_size, shape.head_size, heads});
  const FeedForwardOptions ffn{builder.axis({"hidden", shape.hidden}), Activation::silu};
  const ExpertOptions mixture{builder.axis({"experts", 4}), 2, true};

  const Value x = builder.embed(width, shape.vocabulary);
  for (const uint32_t layer : {0, 1}) {
    builder.enter_layer(layer);
    Value normed = builder.rms_norm(x, "attn_norm", 1e-5F);
    const Value queries = builder.linear(normed, "attn_q", heads);
    const Value keys = builder.linear(normed, "attn_k", kv_heads);
    const Value values = builder.linear(normed, "attn_v", kv_heads);
    const Value attended = builder.attention(queries, keys, values, {layer == 0 ? 40U : 0U, 1});
    builder.add(x, builder.linear(attended, "attn_output", width));
    normed = builder.rms_norm(x, "ffn_norm", 1e-5F);
    builder.add(
        x, layer == 0 ? builder.experts(normed, ffn, mixture) : builder.feed_forward(normed, ffn));
  }
  builder.enter_layer(std::nullopt);
  const Value normed = builder.rms_norm(x, "output_norm", 1e-5F);
  const AxisId vocabulary = builder.axis({"vocabulary", shape.vocabulary});
  return std::make_shared<const Program>(builder.logits(normed, vocabulary, false));
}

}  // namespace caravan
