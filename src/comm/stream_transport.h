#pragma once

#include <array>
#include <vector>

#include "comm/transport.h"

namespace caravan {

/// A Transport over a stream of bytes to and from each peer. It keeps the queues of transfers, and
/// a subclass moves the bytes.
class StreamTransport : public Transport {
 public:
  Rank rank() const final { return rank_; }
  uint32_t node_count() const final { return peers_.size(); }
  std::string name(Rank node) const final { return peers_[index_of(node)].name; }

  void post_send(Rank to, std::span<const std::byte> data) final;
  void post_receive(Rank from, std::span<std::byte> data) final;
  Mark mark() const final { return Mark{posted_}; }
  bool advance(Mark mark) final;
  void wait_until(Mark mark) override;

 protected:
  StreamTransport(Rank rank, const std::vector<std::string>& names);

  /// Neither blocks. Both return how many bytes they moved; after 0, the next call for that peer
  /// has the same bytes.
  virtual size_t write_some(Rank to, std::span<const std::byte> data) = 0;
  virtual size_t read_some(Rank from, std::span<std::byte> data) = 0;
  /// Called when spinning has brought nothing. Returns when bytes may move again, or earlier.
  virtual void sleep() = 0;

  bool sends_to(Rank peer) const { return peers_[index_of(peer)].out.count > 0; }
  bool receives_from(Rank peer) const { return peers_[index_of(peer)].in.count > 0; }
  /// Copies the front of what waits to be sent, across transfers, and returns how much that was.
  size_t copy_unsent(Rank to, std::span<std::byte> out) const;
  /// One try for each peer and direction. Says whether any bytes moved.
  bool move_bytes();
  bool finished(Mark mark) const;

 private:
  /// What remains of the transfers in one direction.
  template <class Byte>
  struct Queue {
    struct Transfer {
      std::span<Byte> left;
      uint64_t number;
    };
    std::array<Transfer, max_posted> transfers{};
    size_t first = 0;
    size_t count = 0;

    bool holds_back(Mark mark) const {
      for (size_t i = 0; i < count; ++i) {
        if (mark.covers(transfers[(first + i) % max_posted].number)) return true;
      }
      return false;
    }
  };

  struct Peer {
    Rank rank;
    std::string name;
    Queue<const std::byte> out;
    Queue<std::byte> in;
  };

  template <class Byte>
  void post(Queue<Byte>& queue, std::span<Byte> data);
  template <class Byte>
  bool move(Queue<Byte>& queue, Rank peer);

  Rank rank_;
  std::vector<Peer> peers_;
  uint64_t posted_ = 0;
};

}  // namespace caravan
