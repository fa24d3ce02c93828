#pragma once

#include <vector>

#include "program/assignment.h"

// How a Step passes through the stages: from the coordinator to the first, and from each to the
// next, together with the residual.

namespace caravan {

/// Some blocks of the residual on their way between two nodes.
struct Handover {
  Rank peer;
  Range blocks;  ///< May be empty for a herald.
  /// The Step, or any other order, comes with them. Each worker has one herald, and the coordinator
  /// has none.
  bool heralds;
};

/// The blocks of the residual that a node needs to start its stage.
Range entering_blocks(const Program& program, const Cut& cut, Rank rank);

/// Where a node gets them, its herald first. For the first stage and for idle workers that is the
/// coordinator.
std::vector<Handover> handovers_to(const Program& program, const Cut& cut, Rank receiver);
/// What a node sends to the next stage.
std::vector<Handover> handovers_from(const Program& program, const Cut& cut, Rank sender);

/// How many of a Step's tokens still exist when `operation` starts.
uint32_t tokens_at(const Program& program, const Step& step, uint32_t operation);

/// Steps that keep all stages busy, and that can never block one another.
StepLimits step_limits(const Program& program, const Cut& cut);

}  // namespace caravan
