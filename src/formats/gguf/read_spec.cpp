#include <fmt/format.h>

#include <cmath>

#include "base/utf8.h"
#include "formats/gguf/spec_keys.h"

namespace caravan::gguf {
namespace {

class SpecReader {
 public:
  SpecReader(const Architecture& architecture, const Metadata& keys, Tensors& tensors)
      : architecture_(architecture), keys_(keys), tensors_(tensors) {}

  ModelSpec read() {
    spec_.family = architecture_.name;
    refuse_other_mathematics();
    read_sizes();
    read_experts();
    // Before anything is sized by them.
    check_spec(spec_, keys_.source());
    read_constants();
    read_windows();
    if (architecture_.rope) read_ropes();
    read_own_keys();
    check_spec(spec_, keys_.source());
    return spec_;
  }

 private:
  using Scaling = RopeSpec::Scaling;

  std::string key(std::string_view name) const {
    return fmt::format("{}.{}", architecture_.name, name);
  }
  uint32_t count(std::string_view name) const {
    return keys_.required(&Metadata::count, key(name));
  }
  uint32_t count(std::string_view name, uint32_t absent) const {
    return keys_.count(key(name)).value_or(absent);
  }
  double number(std::string_view name, double absent) const {
    return keys_.number(key(name)).value_or(absent);
  }
  float single(std::string_view name, float absent) const {
    return static_cast<float>(number(name, absent));
  }

  void refuse_other_mathematics() const {
    if (!keys_.flag(key("attention.causal")).value_or(true)) {
      fail("{}: {} is false, so this model makes embeddings. Choose one that generates text.",
           keys_.source(), key("attention.causal"));
    }
    for (const char* name : {"attention.max_alibi_bias", "attention.clamp_kqv"}) {
      if (number(name, 0) == 0) continue;
      fail("{}: {} is {}, which Caravan does not support. Choose another model.", keys_.source(),
           key(name), number(name, 0));
    }
    const auto has_rope = keys_.counts(key("attention.rope_pattern"));
    for (size_t layer = 0; layer < has_rope.size(); ++layer) {
      if ((has_rope[layer] != 0) == architecture_.has_rope(layer)) continue;
      fail(
          "{}: {} turns rope {} in layer {}, which Caravan does not support. Choose another model.",
          keys_.source(), key("attention.rope_pattern"), has_rope[layer] != 0 ? "on" : "off",
          layer);
    }
  }

  void read_sizes() {
    spec_.layer_count = count("block_count");
    spec_.width = count("embedding_length");
    spec_.trained_context = count("context_length");
    spec_.head_count = count("attention.head_count");
    spec_.kv_head_count = count("attention.head_count_kv", spec_.head_count);
    spec_.head_size = count("attention.key_length", spec_.width / std::max(spec_.head_count, 1U));
    const uint32_t value_size = count("attention.value_length", spec_.head_size);
    if (value_size != spec_.head_size) {
      fail(
          "{}: its keys have {} values a head and its values {}, but Caravan needs them equal. "
          "Choose another model.",
          keys_.source(), spec_.head_size, value_size);
    }
    const auto embedding = tensors_.find("token_embd.weight");
    if (embedding == tensors_.end()) {
      fail_damaged(keys_.source(), "the tensor token_embd.weight is missing");
    }
    spec_.vocabulary_size = embedding->second.rows;
    spec_.tied_output = !tensors_.contains("output.weight");
  }

  void read_experts() {
    spec_.expert_count = count("expert_count", 0);
    spec_.active_expert_count = count("expert_used_count", 0);
    spec_.normalize_expert_weights = keys_.flag(key("expert_weights_norm")).value_or(true);
    if (spec_.expert_count > 0) spec_.ffn_width = count("expert_feed_forward_length", 0);
    if (spec_.ffn_width != 0) return;
    spec_.ffn_width = count("feed_forward_length");
    if (spec_.family == "qwen3moe") spec_.ffn_width /= std::max(spec_.active_expert_count, 1U);
  }

  void read_constants() {
    spec_.activation = architecture_.activation;
    spec_.norm_epsilon = static_cast<float>(keys_.required(
        &Metadata::number, key(architecture_.layer_norm ? "attention.layer_norm_epsilon"
                                                        : "attention.layer_norm_rms_epsilon")));
    if (architecture_.residual_choice) {
      spec_.parallel_residual = keys_.required(&Metadata::flag, key("use_parallel_residual"));
    }
    spec_.attention_soft_cap = single("attn_logit_softcapping", architecture_.attention_soft_cap);
    spec_.logit_soft_cap = single("final_logit_softcapping", architecture_.logit_soft_cap);
    if (architecture_.layers_scaled_by_width != 0) {
      // Spelled out for every size, so that it rounds as the one from config.json does.
      const bool by_width = spec_.layer_count == architecture_.layers_scaled_by_width;
      const uint32_t size = by_width ? spec_.width / spec_.head_count : spec_.head_size;
      spec_.attention_scale = static_cast<float>(1 / std::sqrt(size));
    }
    spec_.attention_scale = single("attention.scale", spec_.attention_scale);
  }

  void read_windows() {
    const uint32_t window = count("attention.sliding_window", architecture_.window);
    const std::string pattern = key("attention.sliding_window_pattern");
    std::vector<uint32_t> windows;
    if (keys_.is_array(pattern)) {
      windows = keys_.counts(pattern);
    } else {
      const uint32_t period = keys_.count(pattern).value_or(architecture_.window_period);
      for (uint32_t layer = 1; layer <= spec_.layer_count; ++layer) {
        windows.push_back(period == 0 ? 1 : layer % period);
      }
    }
    for (uint32_t& layer : windows) layer = layer != 0 ? window : 0;
    if (window != 0 && std::ranges::count(windows, window) > 0) spec_.windows = windows;
  }

  void read_ropes() {
    RopeSpec& rope = spec_.rope;
    rope.values = count("rope.dimension_count", spec_.head_size);
    rope.theta = number("rope.freq_base", 10000);
    read_scaling(rope);
    read_divisors(rope);
    if (spec_.windows.empty()) return;
    RopeSpec local = architecture_.plain_window_rope ? RopeSpec{.values = rope.values} : rope;
    local.theta = number("rope.freq_base_swa", local.theta);
    if (local != rope) spec_.window_rope = local;
  }

  uint32_t original_context() const {
    const uint32_t context = count("rope.scaling.original_context_length", 0);
    return context != 0 ? context : spec_.trained_context;
  }

  void read_scaling(RopeSpec& rope) {
    const std::string type = keys_.text(key("rope.scaling.type")).value_or("linear");
    if (type != "none" && type != "linear" && type != "yarn" && type != "longrope") {
      fail(
          "{}: the rope scaling \"{}\" is not supported. Choose a model with one of these: none, "
          "linear, yarn, longrope.",
          keys_.source(), printable(type));
    }
    if (type == "longrope" && !tensors_.contains(long_rope_divisors_name)) {
      fail_damaged(keys_.source(), "its rope scaling is longrope, but the tensor {} is missing",
                   long_rope_divisors_name);
    }
    const double factor = number("rope.scaling.factor", number("rope.scale_linear", 0));
    if (type != "none" && factor != 0 && factor != 1) {
      rope.scaling = type == "yarn" ? Scaling::yarn : Scaling::linear;
      rope.factor = factor;
    }
    if (rope.scaling == Scaling::yarn) read_yarn(rope);
    const double extra = number("rope.scaling.attn_factor", 1);
    if (extra != 1) {
      rope.attention_factor = extra * (rope.scaling == Scaling::yarn ? usual_yarn_factor(rope) : 1);
    }
  }

  void read_yarn(RopeSpec& rope) {
    rope.original_context = original_context();
    // The converter copies a context length that Qwen's configs leave unscaled.
    const double scaled = std::min<double>(rope.factor * rope.original_context, UINT32_MAX);
    if (scaled > spec_.trained_context) spec_.trained_context = static_cast<uint32_t>(scaled);
    rope.beta_fast = number("rope.scaling.yarn_beta_fast", rope.beta_fast);
    rope.beta_slow = number("rope.scaling.yarn_beta_slow", rope.beta_slow);
    rope.truncate = keys_.flag(key("rope.scaling.yarn_truncate")).value_or(true);
    // The converter puts two settings here: `attention_factor`, and vLLM's `attn_factor`, a
    // correction below 1 that neither transformers nor llama.cpp applies.
    const double given = number("rope.scaling.yarn_attn_factor", 0);
    if (given >= 1) rope.attention_factor = given;
  }

  void read_divisors(RopeSpec& rope) {
    const bool long_rope = tensors_.contains(long_rope_divisors_name);
    if (!long_rope && !tensors_.contains(rope_divisors_name)) return;
    if (rope.scaling == Scaling::yarn) {
      fail(
          "{}: it has both YaRN scaling and rope factors, which Caravan does not combine. Choose "
          "another model.",
          keys_.source());
    }
    rope.short_divisors = take_divisors(long_rope ? short_rope_divisors_name : rope_divisors_name);
    if (long_rope) rope.long_divisors = take_divisors(long_rope_divisors_name);
    rope.scaling = long_rope ? Scaling::long_rope : Scaling::divisors;
    rope.factor = 1;
    if (!long_rope) return;
    rope.original_context = original_context();
    rope.factor = static_cast<double>(spec_.trained_context) / rope.original_context;
    const double given = number("rope.scaling.attn_factor", 1);
    rope.attention_factor = std::abs(given - usual_long_rope_factor(rope)) < 1e-6 ? 0 : given;
  }

  /// With any linear scaling folded in.
  std::vector<float> take_divisors(std::string_view name) {
    const auto found = tensors_.find(name);
    const uint32_t pairs = spec_.rope.values / 2;
    if (found == tensors_.end() || found->second.total_rows() != 1 ||
        found->second.columns != pairs || pairs > spec_.head_size) {
      fail_damaged(keys_.source(), "it lacks a tensor {} with {} values", name, pairs);
    }
    std::vector<float> divisors = found->second.values();
    tensors_.erase(found);
    for (float& divisor : divisors) divisor *= static_cast<float>(spec_.rope.factor);
    return divisors;
  }

  template <class Choice>
  Choice read_choice(const std::string& name) const {
    const std::string value = keys_.required(&Metadata::text, name);
    const auto choices = choice_names(Choice{});
    const auto found = std::ranges::find(choices, value);
    if (found == choices.end()) {
      fail("{}: {} is \"{}\" instead of one of {}. Use the version of Caravan that wrote the file.",
           keys_.source(), name, printable(value), fmt::join(choices, ", "));
    }
    return static_cast<Choice>(found - choices.begin());
  }

  void read_own_keys() {
    each_own_key(spec_, [&]<class T>(const std::string& name, T& field) {
      if (!keys_.has(name)) return;
      if constexpr (std::is_enum_v<T>) {
        field = read_choice<T>(name);
      } else if constexpr (std::is_floating_point_v<T>) {
        field = static_cast<T>(keys_.required(&Metadata::number, name));
      } else {
        field = static_cast<T>(keys_.required(&Metadata::count, name));
      }
    });
    for (RopeSpec* rope : {&spec_.rope, &spec_.window_rope}) {
      if (rope->scaling != Scaling::long_rope) rope->long_divisors.clear();
      if (rope->long_divisors.empty() && rope->scaling != Scaling::divisors) {
        rope->short_divisors.clear();
      }
    }
  }

  const Architecture& architecture_;
  const Metadata& keys_;
  Tensors& tensors_;
  ModelSpec spec_;
};

}  // namespace

double usual_long_rope_factor(const RopeSpec& rope) {
  if (rope.factor <= 1) return 1;
  return std::sqrt(1 + std::log(rope.factor) / std::log(rope.original_context));
}

double usual_yarn_factor(const RopeSpec& rope) {
  return rope.factor <= 1 ? 1 : 1 + 0.1 * std::log(rope.factor);
}

ModelSpec read_spec(const Architecture& architecture, const Metadata& keys, Tensors& tensors) {
  return SpecReader(architecture, keys, tensors).read();
}

}  // namespace caravan::gguf
