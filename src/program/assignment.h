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
  /// If its weights take more than this, it reads the excess from its disk for each Step.
  /// Set for all nodes or for none, since Steps then never run as halves, which would read twice.
  std::optional<Bytes> weight_memory;
  CARAVAN_FIELDS(program, cut, rank, capacity, weight_memory)

  /// Null if it does not work.
  const Stage* stage() const {
    const uint32_t index = cut.stage_of[index_of(rank)];
    return index == Cut::no_stage ? nullptr : &cut.stages[index];
  }
  bool ends_pipeline() const { return stage() == &cut.stages.back(); }
  /// Whether other nodes share its layers.
  bool gathers() const { return stage() != nullptr && stage()->nodes.size() > 1; }

  /// Those of its stage. The prologue runs before them.
  Range operations() const {
    const Stage* own = stage();
    if (own == nullptr) return {};
    return {program->boundaries[own->layers.begin].operation,
            ends_pipeline() ? static_cast<uint32_t>(program->operations.size())
                            : program->boundaries[own->layers.end].operation};
  }

  Range blocks(AxisId axis, Reach reach) const {
    if (stage() == nullptr) return {};
    return reach == Reach::all ? Range{0, (*program)[axis].blocks()} : cut.of(axis)[index_of(rank)];
  }
  /// Nothing of the weights of other stages.
  Range held(const Weight& weight) const {
    const Stage* own = stage();
    if (own == nullptr || weight.layer < own->layers.begin) return {};
    if (weight.layer >= own->layers.end && !ends_pipeline()) return {};
    return blocks(weight.axis, weight.reach);
  }
  Range held(const Buffer& buffer) const { return blocks(buffer.axis, buffer.reach); }

  /// The heads that this node works on, along an axis of query heads or of KV heads.
  Range heads(AxisId axis) const {
    const Axis& own = (*program)[axis];
    if (!own.readers) return heads_in(own, blocks(axis, Reach::own));
    return heads_read((*program)[*own.readers], own, heads(*own.readers));
  }
};

}  // namespace caravan
