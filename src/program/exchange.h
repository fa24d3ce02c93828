#pragma once

#include <cstddef>

#include "base/function_ref.h"
#include "program/operations.h"

namespace caravan {

/// A part of each node's share. The first travels while the second is computed, and is the larger,
/// since nothing hides the second's way.
enum class Stripe : uint8_t { whole, first, second };

constexpr Range stripe_of(Range share, Stripe stripe) {
  const uint32_t middle = share.end - share.size() / 3;
  return {stripe == Stripe::second ? middle : share.begin,
          stripe == Stripe::first ? middle : share.end};
}

/// How a Backend gathers, without knowing how bytes travel. All nodes of a stage post the same
/// buffers in the same order. Any call may fail, naming the node, if one is lost.
class Exchange {
 public:
  /// Stands for one post, and all the Step's earlier ones.
  enum class Ticket : uint64_t {};

  virtual ~Exchange() = default;

  /// Starts to send this node's blocks of `data`, which spans the whole axis, and to receive the
  /// others' blocks into it. They must stay as they are until the post is done.
  virtual Ticket post(AxisId axis, Stripe stripe, std::byte* data, size_t block_bytes) = 0;
  /// Does not block.
  virtual bool done(Ticket ticket) = 0;
  /// Calls `meanwhile` once if it has to wait, and counts that as waiting.
  virtual void wait(Ticket ticket, FunctionRef<void()> meanwhile) = 0;
  /// Keeps bytes moving during long computations. It does not block.
  virtual void advance() = 0;
};

}  // namespace caravan
