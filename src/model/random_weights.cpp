#include "model/random_weights.h"

#include <cmath>
#include <cstring>

#include "base/mix.h"
#include "model/model.h"

namespace caravan {
namespace {

// Uniform, with the variance that keeps a product's output as large as its input.
Tensor random_matrix(const TensorRequest& request, uint64_t seed) {
  const float step = std::sqrt(3.0F / static_cast<float>(request.columns)) / 32768;
  const auto read = [=, columns = request.columns](uint64_t row, std::span<std::byte> out) {
    for (; !out.empty(); ++row, out = out.subspan(size_t{2} * columns)) {
      const uint64_t key = mix64(seed + row);
      uint64_t bits = 0;
      for (size_t i = 0; i < columns; ++i, bits >>= 16) {
        if (i % 4 == 0) bits = mix64(key + i);
        const float value = static_cast<float>(static_cast<int16_t>(bits)) * step;
        const auto bf16 = static_cast<uint16_t>(std::bit_cast<uint32_t>(value) >> 16);
        std::memcpy(&out[2 * i], &bf16, 2);
      }
    }
  };
  return {WeightType::bf16, request.rows, request.columns, request.matrices, read};
}

Tensor random_tensor(const TensorRequest& request, uint64_t seed) {
  if (request.name.ends_with(".bias"))
    return convert_tensor(random_matrix(request, seed), WeightType::f32);
  return request.rows == 1 ? vector_tensor(std::vector<float>(request.columns, 1))
                           : random_matrix(request, seed);
}

}  // namespace

Checkpoint with_random_weights(Checkpoint checkpoint) {
  auto& tensors = checkpoint.tensors;
  tensors.clear();
  checkpoint.origin.reset();
  const bool biased = layers_usually_have_biases(checkpoint.spec);
  const auto invent = [&](const TensorRequest& request) -> std::optional<WeightType> {
    const bool layer_bias = request.name.starts_with("blk.") && request.name.ends_with(".bias");
    if (!request.required && !(biased && layer_bias)) return std::nullopt;
    const Tensor tensor = random_tensor(request, mix64(tensors.size()));
    return tensors.try_emplace(request.name, tensor).first->second.type;
  };
  describe_model(checkpoint.spec, {.context = 1}, invent);
  return checkpoint;
}

}  // namespace caravan
