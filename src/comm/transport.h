#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "base/units.h"

namespace caravan {

/// Moves bytes between the nodes of a cluster, in order between each two. Every send must be met by
/// a receive of the same length. Use it from one thread at a time. Nothing here allocates.
///
/// Any call may throw `ErrorKind::node_lost`, naming the node, if any node of the cluster is gone
/// or has been silent for too long. The transport is of no more use after that, and no longer
/// touches what was posted.
class Transport {
 public:
  /// Unfinished transfers, for each peer and direction.
  static constexpr size_t max_posted = 16;

  /// Stands for the transfers that were posted before it was taken, which are numbered from 0.
  struct Mark {
    uint64_t end = 0;
    uint64_t begin = 0;

    /// Without those of an earlier mark, which may then stay unfinished.
    Mark since(Mark earlier) const { return {end, earlier.end}; }
    bool covers(uint64_t number) const { return begin <= number && number < end; }
  };

  virtual ~Transport() = default;

  virtual Rank rank() const = 0;
  virtual uint32_t node_count() const = 0;
  /// What users call a node. It stays the same when a node's rank changes.
  virtual std::string name(Rank node) const = 0;
  /// The most memory that its buffers take on this node.
  virtual Bytes memory() const = 0;

  /// Neither blocks, and a send starts at once. The bytes must stay where they are until the
  /// transfer is finished.
  virtual void post_send(Rank to, std::span<const std::byte> data) = 0;
  virtual void post_receive(Rank from, std::span<std::byte> data) = 0;
  virtual Mark mark() const = 0;

  /// Moves what can be moved now, and says whether all receives that `mark` covers are complete and
  /// the bytes of all its sends may be reused.
  virtual bool advance(Mark mark) = 0;
  /// Returns once that is so. It serves all transfers together, uncovered ones too, so a send never
  /// blocks a receive.
  virtual void wait_until(Mark mark) = 0;
  void wait() { wait_until(mark()); }

  /// Throws if a node is lost, for a caller that has nothing to wait for. It does not block.
  virtual void check() = 0;
};

}  // namespace caravan
