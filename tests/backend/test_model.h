#pragma once

#include "backend/backend.h"
#include "program/builder.h"

namespace caravan {

/// A Program with its weights, as a file would store them.
struct TestModel {
  /// Weights that keep activations near 1. Types that have no encoder get random bits.
  explicit TestModel(std::shared_ptr<const Program> described);

  void load_into(Backend& backend, const Assignment& assignment) const;

  std::shared_ptr<const Program> program;
  std::vector<std::vector<std::byte>> stored;  ///< By `WeightId`.
};

struct TestTraits {
  WeightType type = WeightType::f32;
  bool int8 = false;
  uint32_t width = 96;
  uint32_t hidden = 160;
  uint32_t heads = 6;
  uint32_t kv_heads = 2;
  uint32_t head_size = 32;
  uint32_t rotated = 32;
  AttentionOptions attention{.scale = 0.3};
  bool layer_norms = false;
  bool head_norms = false;
  bool late_norms = false;
  bool biases = false;
  bool reordered = false;
  uint32_t experts = 0;
  bool normalizes_experts = true;
};

/// Two layers, of which the first has the window.
TestModel model_with(const TestTraits& traits);

/// A Step may be as long as the context, so each sequence has pages for all of it in every pool.
constexpr Capacity roomy(CacheType cache) { return {320, 3, 320, 8, cache}; }

}  // namespace caravan
