#include "backend/test_model.h"

#include <numeric>

#include "support/random_weights.h"

namespace caravan {
namespace {

std::vector<float> values_for(const Weight& weight, size_t count, std::mt19937& random) {
  if (!weight.is_vector()) return random_floats(random, count, 1 / std::sqrt(weight.columns));
  std::vector<float> values = random_floats(random, count, 0.3);
  if (weight.name.ends_with("norm.weight")) {
    for (float& value : values) value += 1;
  } else if (weight.name.ends_with("order")) {
    std::iota(values.begin(), values.end(), 0);
    std::ranges::shuffle(values, random);
  }
  return values;
}

}  // namespace

TestModel::TestModel(std::shared_ptr<const Program> described) : program(std::move(described)) {
  std::mt19937 random(12);
  for (const Weight& weight : program->weights) {
    const size_t count =
        size_t{(*program)[weight.axis].length} * std::max(weight.columns, 1U) * weight.matrices;
    if (info(weight.type).encode == nullptr) {
      stored.push_back(random_stored_weights(random, weight.type, count));
      continue;
    }
    stored.emplace_back(stored_bytes(weight.type, count));
    encode_weights(weight.type, values_for(weight, count, random), stored.back());
  }
}

void TestModel::load_into(Backend& backend, const Assignment& assignment) const {
  for (uint32_t id = 0; id < stored.size(); ++id) {
    const Weight& weight = program->weights[id];
    const size_t row_bytes = stored_bytes(weight.type, std::max(weight.columns, 1U));
    for (const Piece& piece : pieces_of(assignment, WeightId{id})) {
      const size_t row = piece.matrix * (*program)[weight.axis].length + piece.rows.begin;
      backend.weights()->load(piece,
                              std::span(stored[id]).subspan(row * row_bytes, piece.size.count));
    }
  }
}

TestModel model_with(const TestTraits& traits) {
  ProgramBuilder g(
      [&](const TensorRequest& request) {
        const bool has = request.required || (traits.biases && request.name.ends_with("bias")) ||
                         (traits.reordered && request.name.ends_with("order"));
        return has ? std::optional(traits.type) : std::nullopt;
      },
      traits.int8);
  const AxisId width = g.axis({"width", traits.width});
  const AxisId heads = g.axis({"heads", traits.heads * traits.head_size, traits.head_size});
  const AxisId kv = g.axis({"KV", traits.kv_heads * traits.head_size, traits.head_size, heads});
  const FeedForwardOptions ffn{g.axis({"hidden", traits.hidden}), Activation::silu};
  const ExpertOptions mixture{g.axis({"experts", traits.experts}), 3, traits.normalizes_experts};
  const Value x = g.embed(width, 1);
  const auto norm = [&](std::string_view name) {
    return traits.layer_norms ? g.layer_norm(x, name, 1e-5F) : g.rms_norm(x, name, 1e-5F);
  };
  const auto add = [&](Value term) {
    traits.late_norms ? g.add_normalized(x, term, "post_norm", 1e-5F) : g.add(x, term);
  };
  std::vector<float> frequencies;
  for (uint32_t i = 0; i < traits.rotated / 2; ++i) frequencies.push_back(std::pow(0.6F, i));
  std::optional<Value> angles;
  if (traits.rotated > 0) angles = g.rotary_angles(frequencies, 1.1F);

  AttentionOptions attention = traits.attention;
  for (const uint32_t layer : {0, 1}) {
    g.enter_layer(layer);
    const Value normed = norm("attn_norm");
    const std::array qkv{g.linear(normed, "attn_q", heads), g.linear(normed, "attn_k", kv),
                         g.linear(normed, "attn_v", kv)};
    for (const Value turned : {qkv[0], qkv[1]}) {
      if (traits.head_norms) g.normalize_heads(turned, "head_norm", 1e-5F);
      if (angles) g.rotate(turned, *angles);
    }
    add(g.linear(g.attention(qkv[0], qkv[1], qkv[2], attention), "attn_output", width));
    attention.window = 0;
    const Value input = norm("ffn_norm");
    add(traits.experts > 0 ? g.experts(input, ffn, mixture) : g.feed_forward(input, ffn));
  }
  g.enter_layer(std::nullopt);
  const Value last = norm("output_norm");
  return TestModel(std::make_shared<Program>(g.logits(last, g.axis({"words", 101}), false)));
}

}  // namespace caravan
