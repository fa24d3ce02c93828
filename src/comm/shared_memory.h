#pragma once

#include <poll.h>

#include <atomic>
#include <functional>
#include <vector>

#include "comm/ring.h"
#include "comm/stream_transport.h"
#include "os/descriptor.h"
#include "os/mapping.h"

namespace caravan {

std::string local_node_name(Rank rank);

/// What the nodes of one machine share: a ring each way between every two, and a bell to wake each.
/// Make it before the nodes' processes or threads. Here a node keeps its first rank for ever.
class SharedLinks {
 public:
  struct Signals {
    std::atomic<bool> asleep;
    std::atomic<uint32_t> heartbeats;
  };

  explicit SharedLinks(uint32_t nodes);

  uint32_t node_count() const { return bells_.size(); }
  Bytes memory_per_node() const;
  Ring ring(Rank from, Rank to) const;
  Signals& signals(Rank rank) const;
  int bell(Rank rank) const { return bells_[index_of(rank)].number(); }
  /// Drops all unread bytes. No node may use a ring meanwhile.
  void clear() const;

 private:
  size_t ring_capacity_;
  Mapping memory_;
  std::vector<Descriptor> bells_;
};

/// How a waiting node learns that another has ended.
struct Lifelines {
  /// A sleep ends when one becomes readable.
  std::vector<int> descriptors;
  /// Throws the error for the descriptor with this index.
  std::function<void(size_t index)> report_loss;
  /// Throws if a node has been silent for too long. May be empty.
  std::function<void()> check_silence;
};

class SharedMemoryTransport final : public StreamTransport {
 public:
  /// Links all the nodes.
  SharedMemoryTransport(const SharedLinks& links, Rank rank, Lifelines lifelines);
  /// Links only `members`, which ascend and include `own`, and ranks them anew.
  SharedMemoryTransport(const SharedLinks& links, std::vector<Rank> members, Rank own,
                        Lifelines lifelines);

  Bytes memory() const override { return links_.memory_per_node(); }
  void check() override { watch(0); }

 private:
  size_t write_some(Rank to, std::span<const std::byte> data) override;
  size_t read_some(Rank from, std::span<std::byte> data) override;
  void sleep() override;
  size_t wake_if_moved(Rank member, size_t moved) const;
  void watch(int timeout_ms);

  const SharedLinks& links_;
  std::vector<Rank> members_;
  Rank own_;
  Lifelines lifelines_;
  std::vector<pollfd> watched_;  ///< The lifelines, then this node's bell.
};

}  // namespace caravan
