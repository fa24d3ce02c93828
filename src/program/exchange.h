#pragma once

#include <cstddef>

#include "program/operations.h"

namespace caravan {

/// How a Backend gathers, without knowing how bytes travel. All nodes post the same buffers in the
/// same order.
class Exchange {
 public:
  virtual ~Exchange() = default;

  /// Starts to send this node's blocks of `data`, which spans the whole axis, and to receive the
  /// others' blocks into it. `data` must stay as it is until `wait` returns.
  virtual void post(AxisId axis, std::byte* data, size_t block_bytes) = 0;
  /// Returns once all that was posted is done. Fails, naming the node, if one is lost.
  virtual void wait() = 0;
};

}  // namespace caravan
