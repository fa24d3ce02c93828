#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "formats/gguf/spec_keys.h"

namespace caravan::gguf {
namespace {

/// Llama 3's scaling as GGUF stores it: long waves are stretched by the whole factor, short ones
/// not at all, and those between by a blend.
std::vector<float> llama3_divisors(const RopeSpec& rope) {
  std::vector<float> divisors;
  for (uint32_t i = 0; i < rope.values; i += 2) {
    const double wavelength =
        2 * std::numbers::pi * std::pow(rope.theta, static_cast<double>(i) / rope.values);
    const double blend = (rope.original_context / wavelength - rope.low_frequency_factor) /
                         (rope.high_frequency_factor - rope.low_frequency_factor);
    const double kept = std::clamp(blend, 0.0, 1.0);
    divisors.push_back(static_cast<float>(1 / (kept + (1 - kept) / rope.factor)));
  }
  return divisors;
}

class SpecWriter {
 public:
  SpecWriter(const Architecture& architecture, const ModelSpec& spec, HeaderWriter& header,
             Tensors& tensors)
      : architecture_(architecture), spec_(spec), header_(header), tensors_(tensors) {}

  void write() {
    write_sizes();
    write_constants();
    write_windows();
    if (architecture_.rope) write_rope(spec_.rope);
    write_own_keys();
  }

 private:
  std::string key(std::string_view name) const {
    return fmt::format("{}.{}", architecture_.name, name);
  }
  void count(std::string_view name, uint32_t value) { header_.count(key(name), value); }
  void number(std::string_view name, double value) { header_.number(key(name), value); }

  void write_sizes() {
    count("block_count", spec_.layer_count);
    count("context_length", spec_.trained_context);
    count("embedding_length", spec_.width);
    count("feed_forward_length", spec_.ffn_width);
    count("vocab_size", spec_.vocabulary_size);
    count("attention.head_count", spec_.head_count);
    count("attention.head_count_kv", spec_.kv_head_count);
    count("attention.key_length", spec_.head_size);
    count("attention.value_length", spec_.head_size);
    if (spec_.expert_count == 0) return;
    count("expert_count", spec_.expert_count);
    count("expert_used_count", spec_.active_expert_count);
    count("expert_feed_forward_length", spec_.ffn_width);
    header_.flag(key("expert_weights_norm"), spec_.normalize_expert_weights);
  }

  void write_constants() {
    number(architecture_.layer_norm ? "attention.layer_norm_epsilon"
                                    : "attention.layer_norm_rms_epsilon",
           spec_.norm_epsilon);
    if (architecture_.residual_choice) {
      header_.flag(key("use_parallel_residual"), spec_.parallel_residual);
    }
    write_soft_cap("attn_logit_softcapping", spec_.attention_soft_cap,
                   architecture_.attention_soft_cap);
    write_soft_cap("final_logit_softcapping", spec_.logit_soft_cap, architecture_.logit_soft_cap);
    if (spec_.attention_scale != 0 || architecture_.layers_scaled_by_width != 0) {
      number("attention.scale", spec_.attention_scale);
    }
  }

  /// Where the architecture has a cap, llama.cpp always divides by it: a vast one stands for none.
  void write_soft_cap(std::string_view name, float cap, float usual_cap) {
    if (cap != 0 || usual_cap != 0) number(name, cap != 0 ? cap : 1e6);
  }

  void write_windows() {
    if (spec_.windows.empty() && architecture_.window == 0) return;
    std::vector<uint32_t> windows = spec_.windows;
    windows.resize(spec_.layer_count);
    const uint32_t widest = std::ranges::max(windows);
    if (std::ranges::any_of(windows, [&](uint32_t size) { return size != 0 && size != widest; })) {
      fail(
          "this model's attention windows differ in size, and GGUF can store only one. Run it "
          "with --quantize instead.");
    }
    count("attention.sliding_window", widest != 0 ? widest : architecture_.window);
    header_.list<bool>(key("attention.sliding_window_pattern"), ValueType::boolean, windows);
    const RopeSpec& local = spec_.window_rope.values != 0 ? spec_.window_rope : spec_.rope;
    if (architecture_.window_period != 0) number("rope.freq_base_swa", local.theta);
  }

  void write_rope(const RopeSpec& rope) {
    if (architecture_.ropeless_period != 0) {
      std::vector<uint32_t> has_rope(spec_.layer_count);
      for (size_t i = 0; i < has_rope.size(); ++i) has_rope[i] = architecture_.has_rope(i) ? 1 : 0;
      header_.list<bool>(key("attention.rope_pattern"), ValueType::boolean, has_rope);
    }
    count("rope.dimension_count", rope.values);
    number("rope.freq_base", rope.theta);
    switch (rope.scaling) {
      case RopeSpec::Scaling::none: break;
      case RopeSpec::Scaling::linear:
        header_.text(key("rope.scaling.type"), "linear");
        number("rope.scaling.factor", rope.factor);
        break;
      case RopeSpec::Scaling::llama3:
        tensors_.emplace(rope_divisors_name, vector_tensor(llama3_divisors(rope)));
        break;
      case RopeSpec::Scaling::divisors:
        tensors_.emplace(rope_divisors_name, vector_tensor(rope.short_divisors));
        break;
      case RopeSpec::Scaling::yarn: write_yarn(rope); break;
      case RopeSpec::Scaling::long_rope: write_long_rope(rope); break;
    }
  }

  void write_yarn(const RopeSpec& rope) {
    header_.text(key("rope.scaling.type"), "yarn");
    number("rope.scaling.factor", rope.factor);
    count("rope.scaling.original_context_length", rope.original_context);
    number("rope.scaling.yarn_beta_fast", rope.beta_fast);
    number("rope.scaling.yarn_beta_slow", rope.beta_slow);
    header_.flag(key("rope.scaling.yarn_truncate"), rope.truncate);
    if (rope.attention_factor != 0) {
      number("rope.scaling.attn_factor", rope.attention_factor / usual_yarn_factor(rope));
    }
  }

  void write_long_rope(const RopeSpec& rope) {
    header_.text(key("rope.scaling.type"), "longrope");
    count("rope.scaling.original_context_length", rope.original_context);
    number("rope.scaling.attn_factor",
           rope.attention_factor != 0 ? rope.attention_factor : usual_long_rope_factor(rope));
    tensors_.emplace(short_rope_divisors_name, vector_tensor(rope.short_divisors));
    tensors_.emplace(long_rope_divisors_name, vector_tensor(rope.long_divisors));
  }

  /// Reads back what is written so far, and adds a key for each setting that came out otherwise.
  void write_own_keys() {
    Tensors tensors = tensors_;
    const Header written = read_header(memory_source("the new file", header_.bytes()));
    const ModelSpec conveyed = read_spec(architecture_, written.keys, tensors);
    std::map<std::string, double> conveyed_values;
    each_own_key(conveyed, [&](const std::string& name, auto field) {
      conveyed_values[name] = static_cast<double>(field);
    });
    each_own_key(spec_, [&]<class T>(const std::string& name, T field) {
      if (conveyed_values[name] == static_cast<double>(field)) return;
      if constexpr (std::is_enum_v<T>) {
        header_.text(name, choice_names(field).at(static_cast<size_t>(field)));
      } else {
        header_.exact_number(name, field);
      }
    });
  }

  const Architecture& architecture_;
  const ModelSpec& spec_;
  HeaderWriter& header_;
  Tensors& tensors_;
};

}  // namespace

void write_spec(const Architecture& architecture, const ModelSpec& spec, HeaderWriter& header,
                Tensors& tensors) {
  SpecWriter(architecture, spec, header, tensors).write();
}

}  // namespace caravan::gguf
