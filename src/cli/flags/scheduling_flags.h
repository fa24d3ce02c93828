#pragma once

#include "cli/flags/flags.h"
#include "engine/service.h"

namespace caravan {

/// For commands with a Service: the cache's size, swapping and prefix reuse. The sequences then
/// share one cache.
void add_scheduling_flags(Flags& flags, EngineOptions& engine, ServiceOptions& service);

/// `--context-shift` and `--keep`.
void add_context_shift_flags(Flags& flags, GenerationRequest& request);

}  // namespace caravan
