#pragma once

#include <span>

#include "plan/resources.h"

namespace caravan {

/// Gives nodes whose measured speeds differ no more than two measurements of one node do the same
/// speed, their mean. Like machines then get like shares, and the same ones in every run, which
/// their weight caches already hold.
void level_like_figures(std::span<NodeResources> nodes);

}  // namespace caravan
