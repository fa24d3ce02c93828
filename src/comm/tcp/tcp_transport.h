#pragma once

#include "comm/stream_transport.h"
#include "comm/tcp/protocol.h"

namespace caravan::tcp {

/// What a Transport learns from the control links, and tells them.
class Overseer {
 public:
  virtual ~Overseer() = default;

  /// Rings when `check_plan` may have news.
  virtual const Bell& bell() const = 0;
  /// Throws once the Transport is of no more use. Without news it costs a load from memory.
  virtual void check_plan() = 0;
  /// Throws. The peer need not be at fault.
  [[noreturn]] virtual void report_broken_link(Rank peer, const std::string& cause) = 0;
};

/// One for each rank; the node's own is null.
using Channels = std::vector<std::unique_ptr<Channel>>;

/// Opens, all at once, the data links that this node is to dial.
Channels dial_links(const Tls& tls, uint64_t job, const LinkOrder& order, Duration peer_timeout,
                    Overseer& overseer);

/// A Transport over a TLS connection to each other node.
class TcpTransport final : public StreamTransport {
 public:
  TcpTransport(const LinkOrder& order, Channels channels, Duration peer_timeout,
               Overseer& overseer);

  Bytes memory() const override { return memory_; }
  void check() override;

  /// For a node that will not use the Transport again.
  void hang_up_on(Rank peer) { links_[index_of(peer)].channel.reset(); }

 private:
  struct Link {
    std::unique_ptr<Channel> channel;
    /// Bytes from the front of the queue that the channel has taken. They count as sent only once
    /// the kernel has them, since nobody flushes while the node computes.
    size_t taken = 0;
    bool held_back = false;
  };

  size_t write_some(Rank to, std::span<const std::byte> data) override;
  size_t read_some(Rank from, std::span<std::byte> data) override;
  void sleep() override;

  std::vector<Link> links_;
  Duration peer_timeout_;
  Overseer& overseer_;
  Bytes memory_;
  std::vector<pollfd> wishes_;
  Clock::time_point next_inspection_;
  /// Small sends are joined here, to leave as one record.
  std::array<std::byte, 16 << 10> record_{};
};

}  // namespace caravan::tcp
