#pragma once

#include <span>
#include <string_view>

namespace caravan {

/// One `model_type` of transformers.
struct HfFamily {
  std::string_view model_type;
  std::string_view family;  ///< As in `ModelSpec`.
  /// A JSON object of every setting that this type heeds, with transformers' default. A key that is
  /// not here means nothing to this type: a Llama has no window, whatever its config.json says.
  std::string_view defaults;
  /// A JSON object of settings for which only one value is supported.
  std::string_view fixed = "{}";
  /// A JSON list of the tensors that have a bias whatever the settings, by their GGUF names.
  std::string_view biased = "[]";
};

std::span<const HfFamily> hf_families();

}  // namespace caravan
