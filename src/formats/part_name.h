#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace caravan {

/// The name of one of a model's numbered files: `model-00002-of-00005.safetensors`.
struct PartName {
  std::string prefix;  ///< "model-"
  size_t digits = 0;   ///< 5
  std::string suffix;  ///< "-of-00005.safetensors"
  uint32_t count = 0;  ///< 5

  /// Nothing if `file` has no such name.
  static std::optional<PartName> parse(std::string_view file);
  std::string with_number(uint32_t number) const;
};

/// The one of `files` that stands for them all: there is only one, or they are parts of one model.
/// Otherwise fails, listing the models to choose from in `folder`. `files` is sorted and not empty.
std::string only_model(const std::vector<std::string>& files, const std::string& folder);

}  // namespace caravan
