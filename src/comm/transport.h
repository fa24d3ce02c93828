#pragma once

#include <cstddef>
#include <span>

#include "base/units.h"

namespace caravan {

/// Moves bytes between the nodes of a cluster, in order between each two. Every send must be met by
/// a receive of the same length. Use it from one thread at a time. Nothing here allocates.
class Transport {
 public:
  /// For each peer and direction, between two calls of `wait`.
  static constexpr size_t max_posted = 4;

  virtual ~Transport() = default;

  virtual Rank rank() const = 0;
  virtual uint32_t node_count() const = 0;
  /// The most memory that its buffers take on this node.
  virtual Bytes memory() const = 0;

  /// Neither blocks. The bytes must stay where they are until `wait` returns.
  virtual void post_send(Rank to, std::span<const std::byte> data) = 0;
  virtual void post_receive(Rank from, std::span<std::byte> data) = 0;

  /// Returns once all receives are complete and all sent bytes may be reused. It serves all of them
  /// together, so a send never blocks a receive. Throws `ErrorKind::node_lost`, naming the node, if
  /// one is gone; the transport is of no more use after that.
  virtual void wait() = 0;
};

}  // namespace caravan
