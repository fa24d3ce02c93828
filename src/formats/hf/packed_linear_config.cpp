#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/ascii.h"
#include "formats/four_bit.h"
#include "formats/hf/packed_linear.h"

namespace caravan {
namespace {

/// The first of a setting's spellings that is there; they vary with the tool and its age.
const char* given_spelling(const Settings& settings, std::initializer_list<const char*> keys) {
  const auto* found =
      std::ranges::find_if(keys, [&](const char* key) { return settings.has(key); });
  return found != keys.end() ? *found : *keys.begin();
}

LinearPacking::Format read_gptq_format(const Settings& settings) {
  if (settings.flag("is_marlin_format", false)) settings.refuse("is_marlin_format", "only false");
  const char* key = given_spelling(settings, {"checkpoint_format", "format"});
  const std::string format = ascii_lower(settings.text(key, "gptq"));
  if (format == "gptq") return LinearPacking::Format::gptq;
  if (format == "gptq_v2") return LinearPacking::Format::gptq_v2;
  settings.refuse(key, "gptq and gptq_v2");
}

LinearPacking::Format read_awq_format(const Settings& settings) {
  const char* key = given_spelling(settings, {"version", "checkpoint_format", "format"});
  if (ascii_lower(settings.text(key, "gemm")) != "gemm") settings.refuse(key, "only gemm");
  if (ascii_lower(settings.text("backend", "")) == "llm-awq") {
    settings.refuse("backend", "only autoawq");
  }
  if (!settings.flag("zero_point", true)) settings.refuse("zero_point", "only true");
  return LinearPacking::Format::awq;
}

uint32_t read_group_size(const Settings& settings) {
  const char* key = given_spelling(settings, {"group_size", "q_group_size"});
  if (settings.number(key, -1) == -1) return 0;
  const uint32_t size = settings.count(key);
  if (size == 0 || size % codes_per_block != 0) settings.refuse(key, "multiples of 32, and -1");
  return size;
}

std::optional<LinearPacking> packing_from(const Settings& settings,
                                          std::string_view default_method) {
  const std::string method = ascii_lower(settings.text("quant_method", default_method));
  if (method != "gptq" && method != "awq") return std::nullopt;
  const char* bits = given_spelling(settings, {"bits", "w_bit"});
  if (settings.count(bits) != 4) settings.refuse(bits, "only 4");
  // These make a layer's mathematics differ from what its tensors say.
  for (const char* key : {"rotation", "adapter"}) {
    if (settings.has(key)) settings.refuse(key, "only null");
  }
  return LinearPacking{method == "awq" ? read_awq_format(settings) : read_gptq_format(settings),
                       read_group_size(settings)};
}

}  // namespace

std::optional<LinearPacking> read_linear_packing(const Settings& quantization,
                                                 const Folder& folder) {
  if (!quantization.json().empty()) {
    // AutoGPTQ once named no method.
    return packing_from(quantization, quantization.has("desc_act") ? "gptq" : "");
  }
  for (const char* name : {"quantize_config.json", "quant_config.json"}) {
    const auto file = folder.find(name);
    if (!file) continue;
    const Json content = read_json(*file, max_config_size);
    const Settings settings(content, file->name());
    if (auto packing = packing_from(settings, settings.has("w_bit") ? "awq" : "gptq")) {
      return packing;
    }
    settings.refuse("quant_method", "gptq and awq");
  }
  return std::nullopt;
}

}  // namespace caravan
