#pragma once

#include "formats/model_spec.h"
#include "formats/settings.h"

namespace caravan {

/// The keys of config.json that bear on the rope of any family that has one.
inline constexpr const char* rope_keys[] = {
    "rope_scaling", "rope_parameters", "partial_rotary_factor", "original_max_position_embeddings"};

/// Sets the ropes of `spec`, whose sizes and windows are known, from the older spelling
/// (`rope_theta` and `rope_scaling`) or the newer (`rope_parameters`).
void read_hf_ropes(const Settings& config, ModelSpec& spec);

}  // namespace caravan
