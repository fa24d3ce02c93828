#pragma once

#include <memory>

#include "program/builder.h"

namespace caravan {

struct Tower {
  uint32_t layers = 8;
  uint32_t heads = 32;
  uint32_t kv_heads = 8;
  uint32_t hidden = 8192;
  uint32_t vocabulary = 32000;
  std::string exotic = "none";  ///< Tensors whose names start like this are in IQ2_XS.
};

// A Llama in Q4_0 with heads of 64.
inline std::shared_ptr<const Program> tower(const Tower& shape) {
  ProgramBuilder builder(
      [&](const TensorRequest& request) {
        const bool exotic = request.name.starts_with(shape.exotic);
        const WeightType type = exotic ? WeightType::iq2_xs : WeightType::q4_0;
        return request.required ? std::optional(type) : std::nullopt;
      },
      true);
  const AxisId width = builder.axis({"width", 64 * shape.heads});
  const AxisId heads = builder.axis({"heads", 64 * shape.heads, 64});
  const AxisId kv_heads = builder.axis({"KV heads", 64 * shape.kv_heads, 64, heads});
  const FeedForwardOptions ffn{builder.axis({"hidden", shape.hidden}), Activation::silu};
  const Value x = builder.embed(width, shape.vocabulary);
  for (uint32_t layer = 0; layer < shape.layers; ++layer) {
    builder.enter_layer(layer);
    const Value normed = builder.rms_norm(x, "attn_norm", 1e-5F);
    const Value queries = builder.linear(normed, "attn_q", heads);
    const Value keys = builder.linear(normed, "attn_k", kv_heads);
    const Value values = builder.linear(normed, "attn_v", kv_heads);
    const Value attended = builder.attention(queries, keys, values, {0, 1});
    builder.add(x, builder.linear(attended, "attn_output", width));
    builder.add(x, builder.feed_forward(builder.rms_norm(x, "ffn_norm", 1e-5F), ffn));
  }
  builder.enter_layer(std::nullopt);
  const Value normed = builder.rms_norm(x, "output_norm", 1e-5F);
  return std::make_shared<const Program>(
      builder.logits(normed, builder.axis({"vocabulary", shape.vocabulary}), false));
}

}  // namespace caravan
