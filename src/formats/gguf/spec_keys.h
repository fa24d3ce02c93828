#pragma once

#include "formats/gguf/architecture.h"
#include "formats/gguf/header.h"
#include "formats/gguf/header_writer.h"
#include "formats/model_spec.h"

// Hyperparameters as GGUF keeps them: in keys that start with the architecture's name, and in the
// rope tensors.

namespace caravan::gguf {

inline constexpr std::string_view rope_divisors_name = "rope_freqs.weight";
inline constexpr std::string_view short_rope_divisors_name = "rope_factors_short.weight";
inline constexpr std::string_view long_rope_divisors_name = "rope_factors_long.weight";

/// A checked spec, with llama.cpp's default for each absent key. Removes the rope tensors.
ModelSpec read_spec(const Architecture& architecture, const Metadata& keys, Tensors& tensors);

/// Adds the keys and rope tensors from which `read_spec` gets the same spec back.
void write_spec(const Architecture& architecture, const ModelSpec& spec, HeaderWriter& header,
                Tensors& tensors);

/// What LongRoPE multiplies cosines and sines by, unless the model says otherwise.
double usual_long_rope_factor(const RopeSpec& rope);
/// The same for YaRN.
double usual_yarn_factor(const RopeSpec& rope);

/// Calls `visit(key, field)` for each setting that llama.cpp's keys may fail to convey. Where they
/// do, a file of ours has that key too, so that it gives the same bits as the model it came from.
template <class Spec, class Visit>
void each_own_key(Spec& spec, const Visit& visit) {
  visit("caravan.activation", spec.activation);
  visit("caravan.trained_context", spec.trained_context);
  visit("caravan.attention_soft_cap", spec.attention_soft_cap);
  visit("caravan.logit_soft_cap", spec.logit_soft_cap);
  visit("caravan.swiglu_limit", spec.swiglu_limit);
  for (auto* rope : {&spec.rope, &spec.window_rope}) {
    const std::string prefix = rope == &spec.rope ? "caravan.rope." : "caravan.window_rope.";
    visit(prefix + "values", rope->values);
    visit(prefix + "theta", rope->theta);
    visit(prefix + "scaling", rope->scaling);
    visit(prefix + "factor", rope->factor);
    visit(prefix + "original_context", rope->original_context);
    visit(prefix + "low_frequency_factor", rope->low_frequency_factor);
    visit(prefix + "high_frequency_factor", rope->high_frequency_factor);
    visit(prefix + "beta_fast", rope->beta_fast);
    visit(prefix + "beta_slow", rope->beta_slow);
    visit(prefix + "truncate", rope->truncate);
    visit(prefix + "attention_factor", rope->attention_factor);
  }
}

/// The values of the own keys that name a choice, in the order of their enums.
constexpr std::array<std::string_view, 4> choice_names(ModelSpec::Activation /*kind*/) {
  return {"silu", "gelu", "gelu_tanh", "relu"};
}
constexpr std::array<std::string_view, 6> choice_names(RopeSpec::Scaling /*kind*/) {
  return {"none", "linear", "llama3", "yarn", "long_rope", "divisors"};
}

}  // namespace caravan::gguf
