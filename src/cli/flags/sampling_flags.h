#pragma once

#include "cli/flags/flags.h"
#include "engine/generate.h"

namespace caravan {

void add_sampling_flags(Flags& flags, GenerationRequest& request);

}  // namespace caravan
