#pragma once

#include "cli/flags/flags.h"
#include "engine/open_model.h"

namespace caravan {

Flag& add_model_name(Flags& flags, std::string& name);
/// Returns `--quantize`.
Flag& add_model_flags(Flags& flags, ModelRequest& model);
void add_random_weights_flag(Flags& flags, ModelRequest& model);

/// Throws `ErrorKind::usage` unless it is a name on Hugging Face.
HubName hub_name_in(const std::string& text);

/// Shows any download, and says if `--quantize` cannot apply to all matrices.
Checkpoint open_model_with_notes(const ModelRequest& request);

}  // namespace caravan
