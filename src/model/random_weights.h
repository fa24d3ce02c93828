#pragma once

#include "formats/checkpoint.h"

namespace caravan {

/// Replaces the tensors by seeded ones of the same shapes, made as they are read, so that a bare
/// config.json can be benchmarked. They are the same on every machine.
Checkpoint with_random_weights(Checkpoint checkpoint);

}  // namespace caravan
