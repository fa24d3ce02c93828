#pragma once

#include <functional>

#include "formats/checkpoint.h"
#include "node/node.h"
#include "plan/plan.h"

namespace caravan {

using LoadProgress = std::function<void(Bytes done, Bytes total)>;

uint32_t loading_threads();

/// Streams every node's rows out of the checkpoint, a piece for each of `threads` at a time: the
/// coordinator's into `own`, and the others' over the transport.
void load_weights(const Checkpoint& checkpoint, const Plan& plan, Node& own, Transport& transport,
                  uint32_t threads, const LoadProgress& progress);

}  // namespace caravan
