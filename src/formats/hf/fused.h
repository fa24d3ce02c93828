#pragma once

#include <string>
#include <vector>

#include "formats/model_spec.h"
#include "formats/tensor.h"

namespace caravan {

/// How one stored tensor holds the outputs of several.
enum class Fusion {
  none,
  qkv,                  ///< All of Q, then K, then V.
  qkv_by_head,          ///< Q, K and V of the first head, then those of the next.
  gate_up,              ///< All of gate, then up.
  gate_up_alternating,  ///< One output of gate, one of up, and so on.
};

enum class OutputAxis { rows, columns };

/// Views of Q, K and V, or of gate and up. A matrix has its outputs in rows, a bias in columns.
/// Fails, naming `what`, if their number is not the one that `spec` implies.
std::vector<Tensor> split_fused(const Tensor& fused, Fusion fusion, OutputAxis axis,
                                const ModelSpec& spec, const std::string& what);

}  // namespace caravan
