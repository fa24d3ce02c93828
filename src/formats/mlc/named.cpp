#include "formats/mlc/named.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.h"
#include "base/utf8.h"
#include "formats/hf/config.h"
#include "formats/mlc/index.h"
#include "formats/mlc/weights.h"

namespace caravan::mlc {
namespace {

// These differ from transformers' models of the same type only in their names and in being fused.
constexpr std::string_view named_model_types[] = {"gpt_neox", "llama", "mistral",
                                                  "phi3",     "qwen2", "qwen3"};

// MLC's parts of names, and what Hugging Face calls the same.
constexpr std::pair<std::string_view, std::string_view> name_differences[] = {
    {"self_attn.c_attn.", "self_attn.qkv_proj."},
    // Despite its name this has all of Q, then K, then V, and does not go head by head.
    {"attention.query_key_value.", "self_attn.qkv_proj."},
    {"transformer.embd.", "model.embed_tokens."},
    {"transformer.h.", "model.layers."},
    {".ln.", ".input_layernorm."},
    {"mixer.qkv_proj.", "self_attn.qkv_proj."},
    {"mixer.out_proj.", "self_attn.o_proj."},
};

/// `model_config` as the config.json that it was made from.
Json original_config(const Settings& config) {
  const std::string type = config.text("model_type");
  if (std::ranges::count(named_model_types, type) == 0) {
    config.refuse("model_type",
                  fmt::format("{} in MLC folders", fmt::join(named_model_types, ", ")));
  }
  const Settings fields = config.nested("model_config");
  // transformers' defaults must not fill in for a damaged file.
  for (const char* key : {"hidden_size", "num_hidden_layers", "num_attention_heads"}) {
    fields.count(key);
  }
  // To MLC, 0 is a size that is not set and -1 a limit that is off.
  const auto if_set = [&](const char* key) {
    return fields.number(key, 0) > 0 ? *fields.find(key) : Json();
  };
  Json original = fields.json();
  const auto rename = [&](const char* key, const char* original_key) {
    if (!fields.has(original_key) && !if_set(key).is_null()) original[original_key] = if_set(key);
  };
  original["model_type"] = type;
  original["head_dim"] = if_set("head_dim");
  original["num_key_value_heads"] = if_set("num_key_value_heads");
  original["sliding_window"] =
      if_set(fields.has("sliding_window") ? "sliding_window" : "sliding_window_size");
  rename("position_embedding_base", type == "gpt_neox" ? "rotary_emb_base" : "rope_theta");
  rename("context_window_size", "max_position_embeddings");
  if (if_set("original_max_position_embeddings").is_null()) {
    original.erase("original_max_position_embeddings");
  }
  return original;
}

RawTensors with_original_names(const RawTensors& stored, const std::string& source) {
  RawTensors renamed;
  for (const auto& [stored_name, tensor] : stored) {
    std::string name = stored_name;
    for (const auto& [part, original] : name_differences) {
      const size_t at = name.find(part);
      if (at != std::string::npos) name.replace(at, part.size(), original);
    }
    if (name.find("_shard-") != std::string::npos) {
      fail("{} was split for several GPUs when it was converted. Use a copy that was not.", source);
    }
    if (!renamed.emplace(name, tensor).second) {
      fail("{} has tensor \"{}\" under two names. Use another copy.", source, printable(name));
    }
  }
  return renamed;
}

}  // namespace

Checkpoint read_named(const Folder& folder, const Settings& config) {
  const Quantization& quantization = read_quantization(config, "quantization");
  Checkpoint model{folder.name(), fmt::format("MLC ({})", quantization.name),
                   read_hf_config(original_config(config), config.source())};
  const NamedTensors tensors =
      unpack_weights(with_original_names(read_index(folder), model.source), quantization);
  model.tensors = rename_hf_tensors(tensors, model.spec, model.source);
  return model;
}

}  // namespace caravan::mlc
