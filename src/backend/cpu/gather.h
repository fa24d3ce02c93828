#pragma once

#include "backend/cpu/machine.h"

// The two ends of a `Gather`, which must be the machine's operation. Other work may run between.

namespace caravan::cpu {

/// Sends a stripe of this node's blocks, of all the buffers in one write to each peer.
Exchange::Ticket start_gather(Stripe stripe, const Machine& machine);

/// Waits for the other nodes' blocks, and meanwhile draws the next product's weights into cache.
void finish_gather(Exchange::Ticket last, const Machine& machine);

}  // namespace caravan::cpu
