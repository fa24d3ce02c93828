#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/byte_source.h"

namespace caravan {

/// In all the shards of a model. Qwen3-235B-A22B in GPTQ has about 146,000.
inline constexpr size_t max_safetensors_tensors = 160'000;

/// A tensor as a safetensors header lists it. Its values lie row-major, wholly inside `file`.
struct RawTensor {
  std::string dtype;  ///< As the header spells it: "BF16", "I32".
  std::vector<uint64_t> shape;
  std::shared_ptr<const ByteSource> file;
  uint64_t offset = 0;  ///< From the start of the file.
};

using RawTensors = std::map<std::string, RawTensor, std::less<>>;

/// Whether `file` starts as safetensors do, whole or not.
bool is_safetensors(const ByteSource& file);

/// Adds the tensors of `file`. Fails if one is there already, overlaps another, does not have the
/// size that its shape implies or lies beyond the end.
void read_safetensors(const std::shared_ptr<const ByteSource>& file, RawTensors& tensors);

/// "F16 [96, 32]", for messages.
std::string describe(const RawTensor& tensor);

}  // namespace caravan
