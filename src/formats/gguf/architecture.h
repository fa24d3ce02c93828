#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "formats/model_spec.h"

namespace caravan::gguf {

/// What a GGUF file leaves unsaid because llama.cpp knows it from the architecture's name.
struct Architecture {
  std::string_view name;
  ModelSpec::Activation activation = ModelSpec::Activation::silu;
  bool layer_norm = false;  ///< Not RMS norm: its epsilon has another key.
  bool rope = true;
  bool residual_choice = false;  ///< The file says whether the residual is parallel.

  uint32_t window = 0;             ///< If the file gives none.
  uint32_t window_period = 0;      ///< The last layer of so many sees everything; 0 if none does.
  bool plain_window_rope = false;  ///< Layers with a window have base 10000 and no scaling.
  float attention_soft_cap = 0;
  float logit_soft_cap = 0;
  /// The model with this many layers scales attention by width / heads, not by the head size.
  uint32_t layers_scaled_by_width = 0;

  uint32_t ropeless_period = 0;  ///< The last layer of so many has no rope; 0 if all have.
  bool neighbour_rope = false;   ///< Q and K are stored so that rope pairs neighbouring values.
  bool fused_qkv = false;
  bool fused_gate_up = false;         ///< `ffn_up` holds the gate's rows, then its own.
  bool always_stores_output = false;  ///< Even if it is the embedding again.
  std::string_view ffn_norm = "ffn_norm";

  bool has_rope(size_t layer) const {
    return ropeless_period == 0 || (layer + 1) % ropeless_period != 0;
  }
};

/// Fails, naming `source` and the supported ones, if there is none of that name.
const Architecture& find_architecture(std::string_view name, const std::string& source);

}  // namespace caravan::gguf
