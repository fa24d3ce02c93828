#pragma once

#include <optional>
#include <string>

#include "base/byte_source.h"
#include "formats/hf/safetensors.h"
#include "formats/hf/tensor_names.h"
#include "formats/settings.h"

// GPTQ and AWQ store a linear layer X in 4 bits, as X.qweight, X.qzeros, X.scales and X.g_idx.

namespace caravan {

struct LinearPacking {
  enum class Format { gptq, gptq_v2, awq };

  Format format = Format::gptq;
  uint32_t group_size = 0;  ///< Inputs that share a scale; 0 for all of them.

  /// "GPTQ" or "AWQ".
  std::string_view name() const { return format == Format::awq ? "AWQ" : "GPTQ"; }
};

/// The packing that a config.json's `quantization` names or, if that is empty, the older
/// quantize_config.json or quant_config.json in `folder`. Nothing if it is neither GPTQ nor AWQ.
/// Variants that Caravan cannot read are refused by name.
std::optional<LinearPacking> read_linear_packing(const Settings& quantization,
                                                 const Folder& folder);

/// Takes the packed layers out of `raw`, and gives each as `X.weight`, with `X.order` if its inputs
/// were sorted by activation.
NamedTensors take_packed_linears(RawTensors& raw, const LinearPacking& packing);

}  // namespace caravan
