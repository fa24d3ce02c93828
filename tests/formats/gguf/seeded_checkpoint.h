#pragma once

#include <gtest/gtest.h>

#include <string>

#include "base/mix.h"
#include "formats/gguf/read_gguf.h"
#include "formats/gguf/tensor_layout.h"
#include "formats/gguf/write_gguf.h"

namespace caravan::gguf {

inline Tensor seeded_tensor(uint64_t seed, uint32_t rows, uint32_t columns, uint32_t matrices = 1) {
  std::vector<float> values(size_t{rows} * columns * matrices);
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<float>(static_cast<int16_t>(mix64(mix64(seed) + i))) / 32768;
  }
  const std::string bytes(reinterpret_cast<const char*>(values.data()), values.size() * 4);
  return stored_tensor({WeightType::f32, rows, columns, matrices}, memory_source("seed", bytes), 0);
}

inline ModelSpec small_spec(const std::string& family = "llama") {
  return {.family = family,
          .layer_count = 2,
          .width = 32,
          .ffn_width = 64,
          .head_count = 4,
          .kv_head_count = 2,
          .head_size = 8,
          .vocabulary_size = 11,
          .trained_context = 128,
          .activation = find_architecture(family, "").activation,
          .rope = {.values = family == "gpt2" ? 0U : 8U}};
}

/// Not a model that would run, but one with each kind of tensor that GGUF stores in another way.
inline Checkpoint seeded_checkpoint(const ModelSpec& spec) {
  Checkpoint model{.source = "seeded", .spec = spec};
  const auto add = [&](const std::string& name, uint32_t rows, uint32_t columns, uint32_t count) {
    model.tensors[name] = seeded_tensor(model.tensors.size(), rows, columns, count);
  };
  add("token_embd.weight", spec.vocabulary_size, spec.width, 1);
  if (!spec.tied_output) add("output.weight", spec.vocabulary_size, spec.width, 1);
  for (uint32_t layer = 0; layer < spec.layer_count; ++layer) {
    const auto add_linear = [&](const std::string& role, uint32_t rows, uint32_t count) {
      add(layer_tensor_name(layer, role, "weight"), rows, spec.width, count);
      add(layer_tensor_name(layer, role, "bias"), 1, rows, count);
    };
    add(layer_tensor_name(layer, "ffn_norm", "weight"), 1, spec.width, 1);
    add_linear("attn_q", spec.head_count * spec.head_size, 1);
    for (const char* role : {"attn_k", "attn_v"})
      add_linear(role, spec.kv_head_count * spec.head_size, 1);
    for (const std::string role : {"ffn_gate", "ffn_up"}) {
      add_linear(spec.expert_count > 0 ? role + "_exps" : role, spec.ffn_width,
                 std::max(spec.expert_count, 1U));
    }
  }
  return model;
}

inline std::string file_of(const Checkpoint& model, GgufOutput output = {}) {
  std::string file;
  output.append = [&](std::span<const std::byte> bytes) {
    file.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  };
  write_gguf(model, output);
  return file;
}

inline Checkpoint opened(const std::string& file) {
  return read_gguf(*memory_folder("models", {{"m.gguf", file}}), "m.gguf");
}

inline void expect_same_tensors(const Checkpoint& found, const Checkpoint& expected) {
  ASSERT_EQ(found.tensors.size(), expected.tensors.size());
  for (const auto& [name, tensor] : expected.tensors) {
    const Tensor& other = found.tensors.at(name);
    EXPECT_EQ(std::tie(other.type, other.rows, other.columns, other.matrices),
              std::tie(tensor.type, tensor.rows, tensor.columns, tensor.matrices))
        << name;
    EXPECT_TRUE(other.values() == tensor.values()) << name;
  }
}

}  // namespace caravan::gguf
