#include "formats/mlc/nameless.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.h"
#include "base/utf8.h"
#include "formats/hf/config.h"
#include "formats/mlc/index.h"
#include "formats/mlc/weights.h"

namespace caravan::mlc {
namespace {

// How the names of libraries start, and what the tensors' shapes do not tell of their models.
constexpr std::pair<std::string_view, std::string_view> known_libraries[] = {
    {"RedPajama-INCITE-", R"({"model_type": "gpt_neox", "hidden_size": 2560,
       "num_attention_heads": 32, "max_position_embeddings": 2048, "layer_norm_eps": 1e-5,
       "rotary_pct": 1, "rotary_emb_base": 10000, "use_parallel_residual": false})"},
    {"Llama-2-7b-", R"({"model_type": "llama", "hidden_size": 4096, "num_attention_heads": 32,
       "max_position_embeddings": 4096, "rms_norm_eps": 1e-5})"},
    {"Llama-2-13b-", R"({"model_type": "llama", "hidden_size": 5120, "num_attention_heads": 40,
       "max_position_embeddings": 4096, "rms_norm_eps": 1e-5})"},
    {"Llama-2-70b-", R"({"model_type": "llama", "hidden_size": 8192, "num_attention_heads": 64,
       "num_key_value_heads": 8, "max_position_embeddings": 4096, "rms_norm_eps": 1e-5})"},
};

using NameList = std::vector<std::string>;

/// The order of a model's tensors, by Hugging Face's names. `*` stands for a matrix.
struct Numbering {
  NameList first;
  NameList each_layer;
  NameList last;
  bool vectors_first = false;  ///< All norms and biases precede all matrices.
};

Numbering llama_numbering() {
  return {{"embed_tokens.*"},
          {"self_attn.qkv_proj.*", "self_attn.o_proj.*", "mlp.gate_up_proj.*", "mlp.down_proj.*",
           "input_layernorm.weight", "post_attention_layernorm.weight"},
          {"norm.weight", "lm_head.*"}};
}

Numbering neox_numbering(bool fused, bool vectors_first) {
  Numbering numbering{{"embed_in.*"},
                      {"input_layernorm.weight", "input_layernorm.bias",
                       "post_attention_layernorm.weight", "post_attention_layernorm.bias"},
                      {"final_layer_norm.weight", "final_layer_norm.bias", "embed_out.*"},
                      vectors_first};
  NameList linears = fused ? NameList{"attention.query_key_value"}
                           : NameList{"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"};
  linears.insert(linears.end(), {"attention.dense", "mlp.dense_h_to_4h", "mlp.dense_4h_to_h"});
  for (const std::string& linear : linears) {
    numbering.each_layer.insert(numbering.each_layer.end(), {linear + ".*", linear + ".bias"});
  }
  return numbering;
}

/// The numbering changed twice while the folders' names did not, so the shapes must tell.
Numbering numbering_of_neox(const std::vector<RawTensor>& parameters, bool packed) {
  if (parameters.front().shape.size() == 1) return neox_numbering(false, true);
  // The embedding is followed by two norms, then by the first matrix and its bias.
  const size_t matrix_arrays = packed ? 2 : 1;
  const size_t norm = matrix_arrays;
  const size_t bias = norm + 4 + matrix_arrays;
  const bool fused = bias < parameters.size() && parameters[bias].shape != parameters[norm].shape;
  return neox_numbering(fused, false);
}

NameList numbered_names(const Numbering& numbering, size_t layers, bool packed) {
  NameList entries = numbering.first;
  for (size_t layer = 0; layer < layers; ++layer) {
    for (const std::string& entry : numbering.each_layer) {
      entries.push_back(fmt::format("layers.{}.{}", layer, entry));
    }
  }
  entries.insert(entries.end(), numbering.last.begin(), numbering.last.end());
  if (numbering.vectors_first) {
    std::stable_partition(entries.begin(), entries.end(),
                          [](const auto& entry) { return entry.back() != '*'; });
  }
  NameList names;
  for (const std::string& entry : entries) {
    const std::string stem = entry.substr(0, entry.size() - 1);
    if (entry.back() != '*') {
      names.push_back(entry);
    } else if (packed) {
      names.insert(names.end(), {stem + "q_weight", stem + "q_scale"});
    } else {
      names.push_back(stem + "weight");
    }
  }
  return names;
}

std::vector<RawTensor> parameters_in_order(const RawTensors& stored, const std::string& source) {
  std::vector<RawTensor> parameters;
  for (size_t number = 0; number < stored.size(); ++number) {
    const auto found = stored.find(fmt::format("param_{}", number));
    if (found == stored.end()) {
      fail(
          "{} has no model_config, so its {} tensors must be numbered, but param_{} is missing. "
          "Download the model again.",
          source, stored.size(), number);
    }
    parameters.push_back(found->second);
  }
  return parameters;
}

struct NamedParameters {
  RawTensors tensors;
  size_t layers = 0;
};

NamedParameters name_parameters(const std::vector<RawTensor>& parameters, bool neox, bool packed,
                                const std::string& source) {
  const Numbering numbering = neox ? numbering_of_neox(parameters, packed) : llama_numbering();
  const size_t outside = numbered_names(numbering, 0, packed).size();
  const size_t per_layer = numbered_names(numbering, 1, packed).size() - outside;
  NamedParameters named{.layers = (std::max(parameters.size(), outside) - outside) / per_layer};
  const NameList names = numbered_names(numbering, named.layers, packed);
  const size_t rope_tables = neox ? 0 : 2;  // They may follow, and are computed anyway.
  if (named.layers == 0 ||
      (parameters.size() != names.size() && parameters.size() != names.size() + rope_tables)) {
    fail(
        "{} has {} tensors, but such a model has {} and {} for each layer. Its order is not one "
        "that Caravan knows: use a newer copy of the model.",
        source, parameters.size(), outside, per_layer);
  }
  for (size_t i = 0; i < names.size(); ++i) named.tensors.emplace(names[i], parameters[i]);
  return named;
}

[[noreturn]] void ask_for_config(const Folder& folder, const std::string& library) {
  fail(
      "{} is an MLC folder of 2023, which does not say how to run its weights, and \"{}\" of this "
      "size is not a model that Caravan knows by name. Copy the original model's config.json "
      "there.",
      folder.name(), printable(library));
}

Json config_of_library(const Folder& folder, const std::string& library) {
  for (const auto& [start, config] : known_libraries) {
    if (library.starts_with(start)) return parse_json(config, "the table of libraries");
  }
  ask_for_config(folder, library);
}

}  // namespace

Checkpoint read_nameless(const Folder& folder, const Settings& config) {
  // Fine-tunes changed `local_id`, but kept the library of the model that they came from.
  const char* key = config.has("model_lib") || !config.has("local_id") ? "model_lib" : "local_id";
  const Quantization& quantization = read_quantization(config, key);
  const auto file = folder.find("config.json");
  Json original =
      file ? read_json(*file, max_config_size) : config_of_library(folder, config.text(key));
  const Settings settings(original, file ? file->name() : config.source());
  const std::string type = settings.text("model_type");
  const bool neox = type == "gpt_neox";
  if (!neox && type != "llama" && type != "mistral") {
    settings.refuse("model_type", "gpt_neox, llama and mistral in MLC folders of 2023");
  }

  const NamedParameters named =
      name_parameters(parameters_in_order(read_index(folder), folder.name()), neox,
                      quantization.matrices != Quantization::Matrices::plain, folder.name());
  const NamedTensors tensors = unpack_weights(named.tensors, quantization);
  if (!file) {
    const Tensor& embedding = tensors.at(neox ? "embed_in.weight" : "embed_tokens.weight");
    if (embedding.columns != settings.count("hidden_size"))
      ask_for_config(folder, config.text(key));
    original["vocab_size"] = embedding.rows;
    original["num_hidden_layers"] = named.layers;
    original["intermediate_size"] =
        tensors.at(neox ? "layers.0.mlp.dense_4h_to_h.weight" : "layers.0.mlp.down_proj.weight")
            .columns;
  }
  original["tie_word_embeddings"] = false;
  Checkpoint model{folder.name(), fmt::format("MLC of 2023 ({})", quantization.name),
                   read_hf_config(original, settings.source())};
  model.tensors = rename_hf_tensors(tensors, model.spec, model.source);
  return model;
}

}  // namespace caravan::mlc
