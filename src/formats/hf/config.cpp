#include "formats/hf/config.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "formats/hf/families.h"
#include "formats/hf/rope_config.h"
#include "formats/settings.h"

namespace caravan {
namespace {

constexpr std::string_view fixed_in_every_family =
    R"({"is_causal": true, "use_bidirectional_attention": false, "per_layer_config": {}})";

constexpr std::pair<std::string_view, ModelSpec::Activation> hf_activations[] = {
    {"silu", ModelSpec::Activation::silu},
    {"swish", ModelSpec::Activation::silu},
    {"gelu", ModelSpec::Activation::gelu},
    {"gelu_python", ModelSpec::Activation::gelu},
    {"gelu_new", ModelSpec::Activation::gelu_tanh},
    {"gelu_fast", ModelSpec::Activation::gelu_tanh},
    {"gelu_pytorch_tanh", ModelSpec::Activation::gelu_tanh},
    {"relu", ModelSpec::Activation::relu},
};

// Gemma 3's multimodal type wraps a text model, which is all that Caravan runs.
constexpr std::string_view multimodal_gemma = "gemma3";

const HfFamily& find_hf_family(const Settings& config) {
  const std::string type = config.text("model_type");
  std::vector<std::string_view> supported{multimodal_gemma};
  for (const HfFamily& family : hf_families()) {
    if (family.model_type == (type == multimodal_gemma ? "gemma3_text" : type)) return family;
    supported.push_back(family.model_type);
  }
  std::ranges::sort(supported);
  config.refuse("model_type", fmt::format("{}", fmt::join(supported, ", ")));
}

Settings text_model_of(const Settings& file) {
  const bool wrapped = file.text("model_type") == multimodal_gemma && file.has("text_config");
  return wrapped ? file.nested("text_config") : file;
}

void check_fixed_settings(const Settings& config, std::string_view fixed_json) {
  const Json fixed = parse_json(fixed_json, "the table of families");
  for (const auto& [key, supported] : fixed.get_ref<const Json::object_t&>()) {
    const Json* value = config.find(key);
    if (value != nullptr && *value != supported) {
      config.refuse(key, "only " + to_json_text(supported));
    }
  }
}

/// The family's defaults, each replaced by the file's value if it has one. A null is a value: it
/// turns a window or a soft cap off.
Json heeded_settings(const HfFamily& family, const Json& config) {
  Json heeded = parse_json(family.defaults, "the table of families");
  for (auto& [key, value] : heeded.get_ref<Json::object_t&>()) {
    if (config.contains(key)) value = config[key];
  }
  for (const char* key : rope_keys) {
    if (config.contains(key) && !config[key].is_null()) heeded[key] = config[key];
  }
  return heeded;
}

/// The first of a setting's spellings that has a value, or else the last that this family uses.
std::string_view spelling_of(const Settings& config, std::initializer_list<const char*> keys) {
  const char* used = *keys.begin();
  for (const char* key : keys) {
    if (config.has(key)) return key;
    if (config.json().contains(key)) used = key;
  }
  return used;
}

ModelSpec::Activation read_hf_activation(const Settings& config) {
  const std::string_view key =
      spelling_of(config, {"hidden_act", "hidden_activation", "activation_function"});
  if (!config.json().contains(std::string(key))) return ModelSpec::Activation::silu;
  const std::string name = config.text(key);
  std::vector<std::string_view> supported;
  for (const auto& [known, activation] : hf_activations) {
    if (known == name) return activation;
    supported.push_back(known);
  }
  config.refuse(key, fmt::format("{}", fmt::join(supported, ", ")));
}

void read_hf_sizes(const Settings& config, ModelSpec& spec) {
  const auto count = [&](std::initializer_list<const char*> keys) {
    return config.count(spelling_of(config, keys));
  };
  spec.layer_count = count({"num_hidden_layers", "n_layer"});
  spec.width = count({"hidden_size", "n_embd"});
  spec.ffn_width = config.json().contains("n_inner")
                       ? config.count("n_inner", 4 * spec.width)
                       : count({"intermediate_size", "moe_intermediate_size"});
  spec.head_count = count({"num_attention_heads", "n_head"});
  spec.kv_head_count = config.count("num_key_value_heads", spec.head_count);
  spec.head_size = config.count("head_dim", spec.width / std::max(spec.head_count, 1U));
  spec.vocabulary_size = config.count("vocab_size");
  spec.trained_context = count({"max_position_embeddings", "n_positions"});
  if (config.json().contains("num_experts_per_tok")) {
    spec.expert_count = count({"num_experts", "num_local_experts"});
    spec.active_expert_count = config.count("num_experts_per_tok");
    if (spec.active_expert_count == 0) config.reject("num_experts_per_tok", "at least 1");
  }
}

/// Absent from a family's settings, `key` is `otherwise`; set to null it is false, as in Python.
bool family_flag(const Settings& config, const char* key, bool otherwise) {
  return config.json().contains(key) ? config.flag(key, false) : otherwise;
}

float read_hf_attention_scale(const Settings& config) {
  if (!family_flag(config, "scale_attn_weights", true)) return 1;
  if (!config.json().contains("query_pre_attn_scalar")) return 0;
  const double scalar = config.number("query_pre_attn_scalar");
  if (scalar <= 0) config.reject("query_pre_attn_scalar", "a positive number");
  return static_cast<float>(1 / std::sqrt(scalar));
}

void read_hf_arithmetic(const Settings& config, ModelSpec& spec) {
  spec.norm_epsilon = static_cast<float>(
      config.number(spelling_of(config, {"rms_norm_eps", "layer_norm_eps", "layer_norm_epsilon"})));
  spec.activation = read_hf_activation(config);
  spec.tied_output = family_flag(config, "tie_word_embeddings", false);
  spec.parallel_residual = family_flag(config, "use_parallel_residual", false);
  spec.normalize_expert_weights = family_flag(config, "norm_topk_prob", true);
  spec.attention_scale = read_hf_attention_scale(config);
  spec.attention_soft_cap = static_cast<float>(config.number("attn_logit_softcapping", 0));
  spec.logit_soft_cap = static_cast<float>(config.number("final_logit_softcapping", 0));
  spec.swiglu_limit = static_cast<float>(config.number("swiglu_limit", spec.swiglu_limit));
}

/// For each layer, whether it has the window, if there is one.
std::vector<bool> read_sliding_layers(const Settings& config, uint32_t layer_count) {
  std::vector<bool> sliding;
  if (config.has("layer_types")) {
    for (const std::string& type : config.texts("layer_types")) {
      if (type != "sliding_attention" && type != "full_attention") {
        config.refuse("layer_types", "full_attention and sliding_attention");
      }
      sliding.push_back(type == "sliding_attention");
    }
    if (sliding.size() != layer_count) {
      config.reject("layer_types", fmt::format("a list of {}, one for each layer", layer_count));
    }
    return sliding;
  }
  const uint32_t first = config.count("max_window_layers", 0);
  const uint32_t period = config.count("sliding_window_pattern", UINT32_MAX);
  if (period == 0) config.reject("sliding_window_pattern", "at least 1");
  for (uint32_t layer = 0; layer < layer_count; ++layer) {
    sliding.push_back(layer >= first && (layer + 1) % period != 0);
  }
  return sliding;
}

std::vector<uint32_t> read_hf_windows(const Settings& config, uint32_t layer_count) {
  const std::vector<bool> sliding = read_sliding_layers(config, layer_count);
  if (!config.has("sliding_window") || !family_flag(config, "use_sliding_window", true) ||
      std::find(sliding.begin(), sliding.end(), true) == sliding.end()) {
    return {};
  }
  const uint32_t window = config.count("sliding_window");
  if (window == 0) config.reject("sliding_window", "at least 1, or null");
  std::vector<uint32_t> windows;
  windows.reserve(layer_count);
  for (const bool slides : sliding) windows.push_back(slides ? window : 0);
  return windows;
}

// Only the pattern that SmolLM3 was published with, as in llama.cpp.
void check_layers_without_rope(const Settings& config, uint32_t layer_count) {
  if (!config.has("no_rope_layers")) return;
  const std::vector<float> has_rope = config.numbers("no_rope_layers");
  for (uint32_t layer = 0; layer < layer_count; ++layer) {
    if (layer >= has_rope.size() || (has_rope[layer] != 0) != (layer % 4 != 3)) {
      config.refuse("no_rope_layers", "only a 0 for every fourth layer and a 1 for the others");
    }
  }
}

}  // namespace

ModelSpec read_hf_config(const Json& config, const std::string& source) {
  const Settings file(config, source);
  const HfFamily& family = find_hf_family(file);
  const Settings text_model = text_model_of(file);
  check_fixed_settings(text_model, fixed_in_every_family);
  check_fixed_settings(text_model, family.fixed);

  const Json heeded = heeded_settings(family, text_model.json());
  const Settings settings(heeded, source, text_model.path());
  ModelSpec spec{.family = std::string(family.family)};
  read_hf_sizes(settings, spec);
  read_hf_arithmetic(settings, spec);
  spec.tied_output = file.flag("tie_word_embeddings", spec.tied_output);
  check_spec(spec, source);  // Windows and ropes are sized by what has been read so far.
  spec.windows = read_hf_windows(settings, spec.layer_count);
  read_hf_ropes(settings, spec);
  check_layers_without_rope(settings, spec.layer_count);
  check_spec(spec, source);
  return spec;
}

std::vector<std::string> read_hf_biases(const Json& config, const std::string& source) {
  const Settings file(config, source);
  const HfFamily& family = find_hf_family(file);
  const Json heeded = heeded_settings(family, text_model_of(file).json());
  const Settings settings(heeded, source);
  auto names = parse_json(family.biased, "the table of families").get<std::vector<std::string>>();
  if (settings.flag("attention_bias", false)) {
    names.insert(names.end(), {"attn_q", "attn_k", "attn_v", "attn_output"});
  }
  if (settings.flag("mlp_bias", false))
    names.insert(names.end(), {"ffn_gate", "ffn_up", "ffn_down"});
  return names;
}

void add_end_tokens(const Json& config, const std::string& source, uint32_t vocabulary_size,
                    std::vector<TokenId>& end_tokens) {
  constexpr size_t max_end_tokens = 256;
  const auto is_whole = [](const Json& id) {
    return id.is_number() && id.get<double>() == std::floor(id.get<double>());
  };
  const Settings file(config, source);
  for (const Settings& settings : {file, file.nested("text_config")}) {
    const Json* ids = settings.find("eos_token_id");
    if (ids == nullptr) continue;
    // Iterating over a lone number yields that number.
    if (ids->is_object() || ids->size() > max_end_tokens || !std::ranges::all_of(*ids, is_whole)) {
      settings.reject("eos_token_id",
                      fmt::format("a token id or up to {} of them", max_end_tokens));
    }
    for (const Json& value : *ids) {
      const auto id = value.get<double>();
      if (id >= 0 && id < vocabulary_size && std::ranges::count(end_tokens, id) == 0) {
        end_tokens.push_back(static_cast<TokenId>(id));
      }
    }
  }
}

}  // namespace caravan
