#pragma once

#include <memory>

#include "program/cut.h"
#include "program/program.h"
#include "program/step.h"

namespace caravan {

/// One node's part in a job: all that it is told before its weights.
struct Assignment {
  std::shared_ptr<const Program> program;
  Cut cut;
  Rank rank;
  Capacity capacity;
  CARAVAN_FIELDS(program, cut, rank, capacity)

  Range blocks(AxisId axis, Reach reach) const {
    if (!cut.works(rank)) return {};
    return reach == Reach::all ? Range{0, (*program)[axis].blocks()} : cut.of(axis)[index_of(rank)];
  }
  Range held(const Weight& weight) const { return blocks(weight.axis, weight.reach); }
  Range held(const Buffer& buffer) const { return blocks(buffer.axis, buffer.reach); }

  /// The heads that this node works on, along an axis of query heads or of KV heads.
  Range heads(AxisId axis) const {
    const Axis& own = (*program)[axis];
    if (!own.readers) return heads_in(own, blocks(axis, Reach::own));
    return heads_read((*program)[*own.readers], own, heads(*own.readers));
  }
};

}  // namespace caravan
