#pragma once

#include "caravan/caravan.h"
#include "engine/generate.h"

namespace caravan {

/// Renders and tokenizes a caller's request, and checks its settings.
GenerationRequest generation_request_of(const Request& request, const Tokenizer& tokenizer);

}  // namespace caravan
