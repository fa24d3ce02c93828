#include "formats/hf/read_hf.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.h"
#include "formats/file_kind.h"
#include "formats/hf/config.h"
#include "formats/hf/packed_linear.h"
#include "formats/hf/shards.h"
#include "formats/hf/stored_tensors.h"
#include "formats/hf/tensor_names.h"
#include "formats/settings.h"

namespace caravan {
namespace {

Checkpoint describe_hf_model(const Json& config, const std::string& source) {
  Checkpoint model{source, "config.json", read_hf_config(config, source)};
  add_end_tokens(config, source, model.spec.vocabulary_size, model.end_tokens);
  return model;
}

/// The tensors under their stored names, with whatever packing `quantization` describes undone.
NamedTensors unpack_hf_tensors(RawTensors raw, const Settings& quantization, const Folder& folder,
                               Checkpoint& model) {
  std::erase_if(raw, [](const auto& entry) { return is_idle_tensor(entry.first); });
  NamedTensors tensors;
  if (const std::optional<LinearPacking> packing = read_linear_packing(quantization, folder)) {
    model.format += fmt::format(" ({})", packing->name());
    tensors = take_packed_linears(raw, *packing);
  } else if (quantization.text("quant_method", "") == "mxfp4") {
    model.format += " (MXFP4)";
  } else if (!quantization.json().empty()) {
    quantization.refuse("quant_method", "gptq, awq and mxfp4");
  }
  add_stored_tensors(raw, model.spec.family, tensors);
  return tensors;
}

/// A Program adds whichever biases it finds, so a lost or stray one would go unnoticed.
void check_hf_biases(const Checkpoint& model, const std::vector<std::string>& biased) {
  for (const auto& [name, tensor] : model.tensors) {
    if (!name.ends_with(".weight")) continue;
    const std::string stem = name.substr(0, name.rfind('.'));
    const bool expected = std::ranges::count(biased, stem.substr(stem.rfind('.') + 1)) != 0;
    const bool found = model.tensors.contains(stem + ".bias");
    // GPTQ's tools store a bias of zeros beside each matrix that has none.
    if (found == expected || (found && info(tensor.type).quantized())) continue;
    fail(
        "{} {} a bias for {}, unlike the model that its config.json describes. Use the config.json "
        "that came with the weights.",
        model.source, found ? "has" : "lacks", stem);
  }
}

}  // namespace

Checkpoint read_hf_model(const Folder& folder, const std::string& file) {
  if (folder.find("adapter_config.json") && !folder.find("config.json")) {
    fail(
        "{} holds a LoRA adapter, not a whole model. Merge it into its base model first, with "
        "PEFT's merge_and_unload.",
        folder.name());
  }
  RawTensors raw = read_shards(folder, file);
  const auto config_file = folder.open("config.json");
  const Json config = read_json(*config_file, max_config_size);
  Checkpoint model = describe_hf_model(config, config_file->name());
  model.source = file.empty() ? folder.name() : folder.open(file)->name();
  model.format = "safetensors";
  if (raw.empty()) fail("{} holds no tensors. Download the model again.", model.source);

  const Settings quantization = Settings(config, config_file->name()).nested("quantization_config");
  model.tensors = rename_hf_tensors(unpack_hf_tensors(std::move(raw), quantization, folder, model),
                                    model.spec, model.source);
  check_hf_biases(model, read_hf_biases(config, config_file->name()));
  if (const auto generation = folder.find("generation_config.json")) {
    add_end_tokens(read_json(*generation, max_config_size), generation->name(),
                   model.spec.vocabulary_size, model.end_tokens);
  }
  return model;
}

bool is_hf_config(const ByteSource& file) {
  if (file.size() > max_config_size.count || !starts_json_object(file_start(file))) return false;
  const Json content = read_json(file, max_config_size);
  // In a vocab.json these words may be keys too, but of numbers.
  return content.value("model_type", Json()).is_string() ||
         content.value("architectures", Json()).is_array();
}

Checkpoint read_bare_config(const ByteSource& file) {
  return describe_hf_model(read_json(file, max_config_size), file.name());
}

}  // namespace caravan
