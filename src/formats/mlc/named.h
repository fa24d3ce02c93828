#pragma once

#include "formats/checkpoint.h"
#include "formats/settings.h"

namespace caravan::mlc {

/// The model of a folder whose tensors have names and whose `config` has a `model_config`, as all
/// have had since 2024.
Checkpoint read_named(const Folder& folder, const Settings& config);

}  // namespace caravan::mlc
