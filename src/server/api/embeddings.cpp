#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <nlohmann/json.hpp>

#include <cmath>

#include "server/api/generation_fields.h"

namespace caravan {
namespace {

/// Inputs times dimensions: the reply is held whole, at some 12 bytes for each.
constexpr size_t max_embedding_values = 1 << 21;

struct EmbeddingOrder {
  std::vector<std::vector<TokenId>> inputs;
  Pooling pooling = Pooling::mean;
  uint32_t dimensions = 0;
  bool normalize = true;
  bool base64 = false;
};

EmbeddingOrder read_embedding_order(RequestFields& fields, const ApiCall& call) {
  const Field input = fields.any_of({"input", "content"});
  if (is_empty_text(input.json())) input.expected("some text");
  const Field pooling = fields["pooling"];
  const uint32_t width = call.model.embedding_size;
  EmbeddingOrder order{
      read_prompts(input, fields, call),
      pooling ? static_cast<Pooling>(pooling.choice({"mean", "last"})) : call.model.pooling,
      static_cast<uint32_t>(fields["dimensions"].integer(1, width).value_or(width)),
      fields["normalize"].flag(true), fields["encoding_format"].choice({"float", "base64"}) == 1};
  if (order.inputs.size() * order.dimensions > max_embedding_values) {
    input.refuse(fmt::format("has {} entries, but at {} dimensions may have {}.",
                             order.inputs.size(), order.dimensions,
                             max_embedding_values / order.dimensions));
  }
  return order;
}

void scale_to_unit_length(std::vector<float>& values) {
  double squares = 0;
  for (const double value : values) squares += value * value;
  if (squares == 0) return;
  for (float& value : values) value = static_cast<float>(value / std::sqrt(squares));
}

std::string embedding_text(std::vector<float> values, const EmbeddingOrder& order) {
  values.resize(order.dimensions);
  if (order.normalize) scale_to_unit_length(values);
  if (!order.base64) return fmt::format("[{}]", fmt::join(values, ","));
  const size_t bytes = values.size() * sizeof(float);
  std::string text(4 * ((bytes + 2) / 3), '\0');
  ::EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                    reinterpret_cast<const unsigned char*>(values.data()), static_cast<int>(bytes));
  return '"' + text + '"';
}

}  // namespace

void answer_embeddings(const ApiCall& call) {
  EmbeddingOrder order;
  call.read_request([&](RequestFields& fields) { order = read_embedding_order(fields, call); });

  Batch batch(call, order.inputs.size(), false, {}, [&](size_t index) {
    return EmbeddingRequest{order.inputs[index], order.pooling, false};
  });
  // As text at once: a Json takes more memory, and would print each float with 17 digits.
  std::vector<std::string> entries(order.inputs.size());
  size_t tokens = 0;
  batch.run([&](size_t index, const Progress& progress) {
    if (!progress.embedding) return;
    tokens += order.inputs[index].size();
    entries[index] = fmt::format(R"({{"object":"embedding","index":{},"embedding":{}}})", index,
                                 embedding_text(progress.embedding->values, order));
  });
  call.http.respond_json(fmt::format(
      R"({{"object":"list","model":{0},"usage":{{"prompt_tokens":{1},"total_tokens":{1}}},)"
      R"("data":[{2}]}})",
      to_json_text(call.model.names.front()), tokens, fmt::join(entries, ",")));
}

}  // namespace caravan
