#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace caravan {

/// The rotary position encoding. Element i of a head always pairs with element i + `values` / 2.
struct RopeSpec {
  enum class Scaling {
    none,
    linear,
    llama3,
    yarn,
    long_rope,
    divisors,  ///< Frequency i is divided by `short_divisors[i]`: how GGUF stores Llama 3's
               ///< scaling.
  };

  uint32_t values = 0;  ///< How many of a head's values turn; 0 if the model has no rope.
  double theta = 10000;
  Scaling scaling = Scaling::none;
  double factor = 1;
  uint32_t original_context = 0;
  double low_frequency_factor = 1;   ///< llama3
  double high_frequency_factor = 4;  ///< llama3
  double beta_fast = 32;             ///< yarn
  double beta_slow = 1;              ///< yarn
  bool truncate = true;              ///< yarn: whether its ramp starts and ends on whole pairs
  /// Multiplies cosines and sines. 0 asks for what the scaling's own formula gives for `factor`.
  double attention_factor = 0;
  std::vector<float> short_divisors;  ///< long_rope up to `original_context`, and divisors
  std::vector<float> long_divisors;   ///< long_rope beyond it

  friend bool operator==(const RopeSpec&, const RopeSpec&) = default;
};

/// A model's hyperparameters, the same whichever format they came from.
struct ModelSpec {
  enum class Activation { silu, gelu, gelu_tanh, relu };

  /// GGUF's name for the architecture, such as "llama" for Mistral and Mixtral too. The table in
  /// model/model.cpp has them all.
  std::string family;

  uint32_t layer_count = 0;
  uint32_t width = 0;
  uint32_t ffn_width = 0;  ///< Of one expert, if there are experts.
  uint32_t head_count = 0;
  uint32_t kv_head_count = 0;
  uint32_t head_size = 0;
  uint32_t vocabulary_size = 0;  ///< The embedding's rows; the tokenizer may have fewer.
  uint32_t trained_context = 0;

  float norm_epsilon = 1e-5F;
  Activation activation = Activation::silu;
  bool tied_output = false;        ///< The embedding is also the output matrix.
  bool parallel_residual = false;  ///< Attention and feed-forward read the same input.

  RopeSpec rope;         ///< For layers that see the whole context.
  RopeSpec window_rope;  ///< For layers with a window; `values` is 0 where that is `rope` too.
  /// Per layer, how many positions a token sees, itself included; 0 for all. Empty if all are 0.
  std::vector<uint32_t> windows;
  float attention_scale = 0;     ///< 0 for 1 / sqrt(head_size).
  float attention_soft_cap = 0;  ///< 0 for none.
  float logit_soft_cap = 0;

  uint32_t expert_count = 0;
  uint32_t active_expert_count = 0;
  bool normalize_expert_weights = true;  ///< The chosen experts' weights add up to 1.
  float swiglu_limit = 7;                ///< gpt-oss

  friend bool operator==(const ModelSpec&, const ModelSpec&) = default;
};

/// Fails, naming `source` and the value, on sizes that are zero, inconsistent or beyond the limits.
/// Readers call it before they size anything by a spec.
void check_spec(const ModelSpec& spec, const std::string& source);

}  // namespace caravan
