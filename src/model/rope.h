#pragma once

#include <vector>

#include "formats/model_spec.h"

namespace caravan {

struct RopeTable {
  std::vector<float> frequencies;  ///< Radians per position, for each pair of values.
  float factor = 1;                ///< Multiplies cosines and sines.
};

/// `context` matters only to LongRoPE, which has other frequencies beyond its original context.
RopeTable rope_table(const RopeSpec& rope, uint32_t context);

}  // namespace caravan
