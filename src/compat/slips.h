#pragma once

#include "compat/reading.h"

namespace caravan::compat {

/// Fails on an unknown long flag with one dash, and names the nearest of Caravan's and the other
/// engines'. The parser would take -ngll for `-n gll`, and its complaint would puzzle.
void refuse_one_dash_slips(const Reading& reading, const Surroundings& surroundings);

}  // namespace caravan::compat
