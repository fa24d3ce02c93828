#pragma once

#include <span>

#include "sample/output.h"

// How nodes that each hold a part of a row answer a wish for `best` or `drawn`. However the row is
// cut, merging the parts' selections gives the whole row's. Nothing here allocates.
//
// `position` is that of the token being chosen: one more than that of the token computed.

namespace caravan {

/// The most candidates that answer a wish: 0 for `row` and `hidden`.
uint32_t candidate_count(const OutputWish& wish);

/// Selects from `logits`, whose first id is `first`, into `room`, which has at least
/// `candidate_count` places. Returns those filled, better ones first: fewer if the part is short.
std::span<Candidate> select_candidates(const OutputWish& wish, uint32_t position,
                                       std::span<const float> logits, TokenId first,
                                       std::span<Candidate> room);

/// Reorders the parts' selections, laid end to end in any order, and returns the start of them that
/// is `StepOutput::best`. The result may be merged again with further parts.
std::span<Candidate> merge_candidates(const OutputWish& wish, uint32_t position,
                                      std::span<Candidate> parts);

/// The `room.size()` best, better ones first.
std::span<Candidate> select_best(std::span<const float> logits, TokenId first,
                                 std::span<Candidate> room);

}  // namespace caravan
