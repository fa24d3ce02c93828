#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "base/byte_source.h"
#include "formats/model_spec.h"
#include "quant/weight_type.h"

namespace caravan::dllama {

inline constexpr std::array weight_types_by_code = {WeightType::f32, WeightType::f16,
                                                    WeightType::q4_0, WeightType::q8_0};

/// What the header of a `.m` file says.
struct ModelHeader {
  ModelSpec spec;                         ///< Checked.
  std::optional<WeightType> weight_type;  ///< Older files leave it to their size.
  bool rope_pairs_neighbours = true;      ///< Q and K are in Meta's row order.
  bool first_generation = false;          ///< Version 0.1, whose tensors lie in another order.
  uint32_t size_bytes = 0;
};

bool has_model_magic(const ByteSource& file);

/// A file without a magic is read as the first generation's, which had none.
ModelHeader read_model_header(const ByteSource& file);

}  // namespace caravan::dllama
