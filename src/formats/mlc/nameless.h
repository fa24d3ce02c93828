#pragma once

#include "formats/checkpoint.h"
#include "formats/settings.h"

namespace caravan::mlc {

/// The model of a folder of 2023, whose tensors are `param_0`, `param_1` and so on. Its settings
/// were compiled into a library, so they come from a config.json in the folder or, for well-known
/// models, from the name of that library in `config`.
Checkpoint read_nameless(const Folder& folder, const Settings& config);

}  // namespace caravan::mlc
