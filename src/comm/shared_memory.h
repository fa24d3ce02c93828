#pragma once

#include <poll.h>

#include <array>
#include <atomic>
#include <functional>
#include <vector>

#include "comm/ring.h"
#include "comm/transport.h"
#include "os/descriptor.h"
#include "os/mapping.h"

namespace caravan {

/// What the nodes of one machine share: a ring each way between every two, and a bell to wake each.
/// Make it before the nodes' processes or threads.
class SharedLinks {
 public:
  explicit SharedLinks(uint32_t nodes);

  uint32_t node_count() const { return bells_.size(); }
  Bytes memory_per_node() const;
  Ring ring(Rank from, Rank to) const;
  std::atomic<bool>& asleep(Rank rank) const;
  int bell(Rank rank) const { return bells_[index_of(rank)].number(); }

 private:
  size_t ring_capacity_;
  Mapping memory_;
  std::vector<Descriptor> bells_;
};

/// Descriptors that become readable when a node that matters to this one has ended.
struct Lifelines {
  std::vector<int> descriptors;
  /// Throws the error for the descriptor with this index.
  std::function<void(size_t index)> report_loss;
};

class SharedMemoryTransport final : public Transport {
 public:
  SharedMemoryTransport(const SharedLinks& links, Rank rank, Lifelines lifelines);

  Rank rank() const override { return rank_; }
  uint32_t node_count() const override { return links_.node_count(); }
  Bytes memory() const override { return links_.memory_per_node(); }
  void post_send(Rank to, std::span<const std::byte> data) override;
  void post_receive(Rank from, std::span<std::byte> data) override;
  void wait() override;

 private:
  /// What remains of the transfers in one direction.
  template <class Byte>
  struct Stream {
    Ring ring;
    std::array<std::span<Byte>, max_posted> posted{};
    size_t first = 0;
    size_t count = 0;
  };

  struct Peer {
    Rank rank;
    Stream<const std::byte> out;
    Stream<std::byte> in;
  };

  template <class Byte>
  void post(Stream<Byte>& stream, std::span<Byte> data);
  template <class Byte>
  bool advance(Stream<Byte>& stream, Rank peer);
  bool advance_all();
  void sleep();

  const SharedLinks& links_;
  Rank rank_;
  Lifelines lifelines_;
  std::vector<Peer> peers_;
  std::vector<pollfd> watched_;  ///< The lifelines, then this node's bell.
  size_t unfinished_ = 0;
};

}  // namespace caravan
