#pragma once

#include <string_view>

#include "formats/hf/safetensors.h"
#include "formats/hf/tensor_names.h"
#include "formats/settings.h"

namespace caravan::mlc {

struct Quantization {
  enum class Matrices {
    plain,
    packed,
    packed_transposed,  ///< All but the embedding.
  };

  std::string_view name;
  Matrices matrices;
};

/// The quantization that the text at `key` is, or that it ends in after a hyphen. One that Caravan
/// cannot hold without loss is refused by name.
const Quantization& read_quantization(const Settings& config, std::string_view key);

/// The tensors under their own names, with `X.weight` in place of `X.q_weight` and `X.q_scale`.
NamedTensors unpack_weights(RawTensors raw, const Quantization& quantization);

}  // namespace caravan::mlc
