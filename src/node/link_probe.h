#pragma once

#include "base/function_ref.h"
#include "comm/transport.h"
#include "plan/resources.h"

namespace caravan {

/// Bounces messages of growing size off `peer`, which runs `echo_link_probe` meanwhile. It takes a
/// few milliseconds on a fast link, and some twenty round trips at most on a slow one.
Link measure_link(Transport& transport, Rank peer);
void echo_link_probe(Transport& transport, Rank peer);

/// The pure part: `one_way_seconds` times a message of so many bytes. Leaves `message_s` at zero.
Link fit_link(FunctionRef<double(uint32_t bytes)> one_way_seconds);

}  // namespace caravan
