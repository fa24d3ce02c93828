#pragma once

#include <string>
#include <string_view>

#include "formats/checkpoint.h"

namespace caravan {

using NamedTensors = decltype(Checkpoint::tensors);

/// Whether a tensor of this name plays no part in a text model: a buffer that is computed anyway
/// (rope frequencies, masks), or part of a vision tower.
bool is_idle_tensor(std::string_view name);

/// Turns tensors under Hugging Face's names, each with one output a row, into those of a
/// `Checkpoint`: renames them, splits what is fused, stacks experts and adds Gemma's 1 to its
/// norms. `X.order` follows `X.weight` into each part. An unknown name fails, naming `source`.
NamedTensors rename_hf_tensors(const NamedTensors& tensors, const ModelSpec& spec,
                               const std::string& source);

}  // namespace caravan
