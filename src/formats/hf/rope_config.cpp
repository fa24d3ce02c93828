#include "formats/hf/rope_config.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace caravan {
namespace {

constexpr std::pair<std::string_view, RopeSpec::Scaling> hf_rope_types[] = {
    {"default", RopeSpec::Scaling::none},       {"linear", RopeSpec::Scaling::linear},
    {"llama3", RopeSpec::Scaling::llama3},      {"yarn", RopeSpec::Scaling::yarn},
    {"longrope", RopeSpec::Scaling::long_rope}, {"su", RopeSpec::Scaling::long_rope},
};

RopeSpec::Scaling read_rope_type(const Settings& scaling) {
  const char* key = scaling.has("rope_type") || !scaling.has("type") ? "rope_type" : "type";
  if (!scaling.has(key) && scaling.has("factor")) scaling.reject(key, "given beside a factor");
  const std::string name = scaling.text(key, "default");
  // Early Phi-3 files call LongRoPE "yarn".
  if (name == "yarn" && scaling.has("long_factor")) return RopeSpec::Scaling::long_rope;
  for (const auto& [known, type] : hf_rope_types) {
    if (known == name) return type;
  }
  scaling.refuse(key, "default, linear, llama3, yarn and longrope");
}

void read_yarn_settings(const Settings& scaling, RopeSpec& rope) {
  rope.beta_fast = scaling.number("beta_fast", rope.beta_fast);
  rope.beta_slow = scaling.number("beta_slow", rope.beta_slow);
  rope.truncate = scaling.flag("truncate", true);
  const double above = scaling.number("mscale", 0);
  const double below = scaling.number("mscale_all_dim", 0);
  if (rope.attention_factor == 0 && above != 0 && below != 0 && rope.factor > 1) {
    // Rounded to a float, the result is the same with any C library's logarithm.
    const double growth = 0.1 * std::log(rope.factor);
    rope.attention_factor = static_cast<float>((1 + above * growth) / (1 + below * growth));
  }
}

void read_rope_scaling(const Settings& config, const Settings& scaling, RopeSpec& rope) {
  using Scaling = RopeSpec::Scaling;
  rope.scaling = read_rope_type(scaling);
  if (rope.scaling == Scaling::none) return;
  if (rope.scaling == Scaling::linear) {
    rope.factor = scaling.number("factor");
    return;
  }
  const char* original = "original_max_position_embeddings";
  const uint32_t context = config.count("max_position_embeddings");
  rope.original_context = config.count(original, scaling.count(original, context));
  if (rope.scaling == Scaling::llama3) {
    rope.factor = scaling.number("factor");
    rope.low_frequency_factor = scaling.number("low_freq_factor");
    rope.high_frequency_factor = scaling.number("high_freq_factor");
    return;
  }
  rope.factor = scaling.number("factor", context / std::max<double>(rope.original_context, 1));
  rope.attention_factor = scaling.number("attention_factor", 0);
  if (rope.scaling == Scaling::yarn) {
    read_yarn_settings(scaling, rope);
  } else {
    rope.short_divisors = scaling.numbers("short_factor");
    rope.long_divisors = scaling.numbers("long_factor");
  }
}

uint32_t read_rotated_values(const Settings& config, const Settings& parameters,
                             const ModelSpec& spec) {
  const bool nested = parameters.has("partial_rotary_factor");
  const Settings& owner = nested ? parameters : config;
  const char* key = !nested && spec.family == "gptneox" ? "rotary_pct" : "partial_rotary_factor";
  const double share = owner.number(key, 1);
  if (share < 0 || share > 1) owner.reject(key, "from 0 to 1");
  if (share != 1 && spec.family != "gptneox" && spec.family != "phi3") {
    owner.refuse(key, "only 1 in this family");
  }
  return static_cast<uint32_t>(spec.head_size * share);
}

/// `scaling` is either `parameters` or the older object that overrides it.
RopeSpec read_one_rope(const Settings& config, const Settings& parameters, const Settings& scaling,
                       const char* theta_key, const ModelSpec& spec) {
  RopeSpec rope;
  rope.values = read_rotated_values(
      config, scaling.has("partial_rotary_factor") ? scaling : parameters, spec);
  rope.theta =
      parameters.has("rope_theta") ? parameters.number("rope_theta") : config.number(theta_key);
  rope.theta = scaling.number("rope_theta", rope.theta);
  read_rope_scaling(config, scaling, rope);
  return rope;
}

}  // namespace

void read_hf_ropes(const Settings& config, ModelSpec& spec) {
  const char* theta_key = config.json().contains("rope_theta") ? "rope_theta" : "rotary_emb_base";
  if (!config.json().contains(theta_key)) return;  // GPT-2 learns its positions.

  const Settings all = config.nested("rope_parameters");
  const bool by_layer_type = all.has("full_attention") || all.has("sliding_attention");
  const bool two_ropes = config.json().contains("rope_local_base_freq");
  if (by_layer_type && !two_ropes) {
    config.refuse("rope_parameters", "one rope for all the layers of this family");
  }
  const Settings full = by_layer_type ? all.nested("full_attention") : all;
  const Settings older = config.nested("rope_scaling");
  spec.rope = read_one_rope(config, full, older.json().empty() ? full : older, theta_key, spec);
  if (two_ropes) {
    const Settings sliding = all.nested("sliding_attention");
    spec.window_rope = read_one_rope(config, sliding, sliding, "rope_local_base_freq", spec);
  }
  // Qwen's instructions for long texts add YaRN and leave max_position_embeddings as it was.
  if (spec.rope.scaling == RopeSpec::Scaling::yarn) {
    spec.trained_context = static_cast<uint32_t>(std::clamp<double>(
        spec.rope.factor * spec.rope.original_context, spec.trained_context, UINT32_MAX));
  }
}

}  // namespace caravan
