// MLC-LLM's `mlc_chat_cli` and `mlc_llm`.

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "base/utf8.h"
#include "compat/devices.h"
#include "compat/dialect.h"
#include "compat/mlc_models.h"
#include "compat/words.h"
#include "formats/settings.h"

namespace caravan::compat {
namespace {

constexpr const char* mlc_default_model = "vicuna-v1-7b";
constexpr const char* mlc_quantizations = "q4f16_0,q4f16_1,q4f32_0,q4f32_1,q0f32,q0f16,q3f16_0";

bool is_mlc_quantization(const std::string& value, const Surroundings& /*surroundings*/) {
  return value == "auto" || (value.starts_with('q') && value.find('f') == 2);
}

bool is_mlc_device(const std::string& value, const Surroundings& /*surroundings*/) {
  return is_among(value.substr(0, value.find(':')), "rocm,metal,opencl,llvm");
}

bool is_mlc_model(const std::string& value, const Surroundings& surroundings) {
  return !surroundings.exists(value) && find_mlc_folder(mlc_default_root, value, surroundings);
}

void apply_overrides(Line& line, const Given& given) {
  for (const std::string& entry : split(given.value, "; ")) {
    const size_t equals = entry.find('=');
    if (equals == std::string::npos)
      given.reject("a list such as \"context_window_size=2048;opt=O2\"");
    const std::string key = entry.substr(0, equals);
    const Given setting{given.flag + " " + printable(key), entry.substr(equals + 1)};
    if (key == "context_window_size") {
      line.add(setting, "--ctx-size", setting.value);
    } else if (key == "prefill_chunk_size") {
      line.add(setting, "--batch-size", setting.value);
    } else if (is_among(key, "tensor_parallel_shards,pipeline_parallel_stages")) {
      line.keep(key, setting);
    } else if (key == "opt") {
      line.note_no_effect(setting, "nothing is compiled");
    } else if (!is_among(key, "sliding_window_size,attention_sink_size")) {
      setting.refuse(
          "The settings are context_window_size, prefill_chunk_size, "
          "tensor_parallel_shards, pipeline_parallel_stages and opt.");
    } else if (setting.value != "-1") {
      setting.refuse("It would change the output. Leave it out to use the model's own window.");
    }
  }
}

bool seeks_an_id(const Line& line) {
  return line.kinship == Kinship::name || line.kept("--local-id") != nullptr ||
         line.kept("--artifact-path") != nullptr || line.kept("--quantization") != nullptr;
}

/// The ids that the flags may mean, the likeliest first.
std::vector<std::string> possible_ids(const Line& line, const std::string& name) {
  if (const Given* id = line.kept("--local-id")) return {id->value};
  const Given* quantization = line.kept("--quantization");
  if (quantization != nullptr && quantization->value != "auto") {
    return {name + "-" + quantization->value};
  }
  std::vector<std::string> ids{name};
  for (const std::string& ending : split(mlc_quantizations, ",")) {
    ids.push_back(name + "-" + ending);
  }
  return ids;
}

std::string locate_mlc_model(const Line& line, const std::string& name) {
  const bool is_path = name.find('/') != std::string::npos || line.surroundings.exists(name);
  if (is_path && line.kept("--local-id") == nullptr) return name;
  const Given* artifacts = line.kept("--artifact-path");
  const std::string root = artifacts != nullptr ? artifacts->value : mlc_default_root;
  const std::vector<std::string> ids = possible_ids(line, name);
  for (const std::string& id : ids) {
    if (const auto folder = find_mlc_folder(root, id, line.surroundings)) return *folder;
  }
  if (!seeks_an_id(line)) return name;
  fail(
      "cannot find the model {}: there is no {} in any of {}. Check the name, or give the folder "
      "above `prebuilt` with --artifact-path.",
      printable(ids[0]), mlc_config_name,
      printable(fmt::format("{}", fmt::join(mlc_folders_for(root, ids[0]), ", ")), 2048));
}

// It has no flags for sampling: the model's folder sets these, and it has no other cuts.
void assume_folders_sampling(Line& line, const std::string& folder) {
  const std::string path = folder + "/" + mlc_config_name;
  const std::optional<std::string> text = line.surroundings.read(path);
  if (!text) return;
  const Json object = parse_json(*text, path);
  const Settings config(object, path);
  constexpr std::pair<const char*, const char*> settings[] = {
      {"temperature", "--temp"},
      {"top_p", "--top-p"},
      {"repetition_penalty", "--repeat-penalty"},
      {"presence_penalty", "--presence-penalty"},
      {"frequency_penalty", "--frequency-penalty"}};
  for (const auto& [key, flag] : settings) {
    if (config.has(key)) line.assume(flag, fmt::format("{}", config.number(key)));
  }
  line.assume("--top-k", "0");
  line.assume("--min-p", "0");
  line.assume("--temperature-last", "false");
}

void settle_device_id(Line& line) {
  const Given* id = line.kept("--device-id");
  if (id == nullptr) return;
  const std::string device = line.value("--device").value_or("");
  if (!is_among(device, "cuda,vulkan")) return tune_gpus(line, *id);
  line.remove("--device");
  line.add(*id, "--device", device + ":" + id->value);
}

void settle_mlc(Line& line) {
  settle_device_id(line);
  spread_over_devices(line, line.kept("tensor_parallel_shards"),
                      line.kept("pipeline_parallel_stages"));
  const std::optional<std::string> name = line.value("--model");
  if (name || seeks_an_id(line)) {
    const std::string model = locate_mlc_model(line, name.value_or(mlc_default_model));
    line.remove("--model");
    line.add({"--model", model}, "--model", model);
    if (line.kinship != Kinship::flags) assume_folders_sampling(line, model);
  }
  if (line.kept("--evaluate") != nullptr) line.command = "bench";
}

constexpr Mode mlc_modes[] = {
    {"mlc_chat_cli", "", "chat"},
    {"mlc_llm,mlc_chat", "chat", "chat"},
};

constexpr Rule mlc_rules[] = {
    {"--local-id", Takes::value, kept},
    {"--artifact-path", Takes::value, kept},
    {"--model", Takes::value, becomes("--model"), std::nullopt, is_mlc_model},
    {"--quantization", Takes::value, kept, std::nullopt, is_mlc_quantization},
    {"--evaluate", Takes::nothing, kept},
    {"--overrides", Takes::value, calls(apply_overrides)},
    {"--model-lib,--model-lib-path", Takes::value, noted("Caravan needs no compiled library")},
    {"--device", Takes::value, calls(choose_device), std::nullopt, is_mlc_device},
    {"--device-name", Takes::value, calls(choose_device)},
    {"--device-id", Takes::value, kept},
};

}  // namespace

const Dialect mlc_dialect{.engine = "MLC-LLM",
                          .modes = mlc_modes,
                          .rules = mlc_rules,
                          .settle = settle_mlc,
                          .takes_bare_model = true};

}  // namespace caravan::compat
