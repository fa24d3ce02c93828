#include "comm/shared_memory.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "os/backoff.h"
#include "os/files.h"
#include "os/interrupt.h"

namespace caravan {
namespace {

constexpr size_t flag_spacing = 128;

// A node's rings come to about 4 MiB, however many peers it has.
size_t ring_capacity_for(uint32_t nodes) {
  return std::max<size_t>(std::bit_floor(mebibytes(2).count / nodes), kibibytes(16).count);
}

}  // namespace

SharedLinks::SharedLinks(uint32_t nodes)
    : ring_capacity_(ring_capacity_for(nodes)),
      memory_({nodes * (flag_spacing + nodes * (Ring::header_bytes + ring_capacity_))},
              Mapping::Sharing::with_children) {
  while (bells_.size() < nodes) {
    bells_.emplace_back(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (!bells_.back())
      fail("cannot link {} nodes: {}. Ask for fewer.", nodes, last_system_error());
  }
}

Bytes SharedLinks::memory_per_node() const {
  return {2 * (Ring::header_bytes + ring_capacity_) * (node_count() - 1)};
}

Ring SharedLinks::ring(Rank from, Rank to) const {
  const size_t index = index_of(from) * node_count() + index_of(to);
  return {
      memory_.data() + node_count() * flag_spacing + index * (Ring::header_bytes + ring_capacity_),
      ring_capacity_};
}

std::atomic<bool>& SharedLinks::asleep(Rank rank) const {
  return *reinterpret_cast<std::atomic<bool>*>(memory_.data() + index_of(rank) * flag_spacing);
}

SharedMemoryTransport::SharedMemoryTransport(const SharedLinks& links, Rank rank,
                                             Lifelines lifelines)
    : links_(links), rank_(rank), lifelines_(std::move(lifelines)) {
  for (uint32_t i = 0; i < links.node_count(); ++i) {
    const Rank peer = rank_at(i);
    peers_.push_back({peer, {links.ring(rank, peer)}, {links.ring(peer, rank)}});
  }
  for (const int descriptor : lifelines_.descriptors) watched_.push_back({descriptor, POLLIN, 0});
  watched_.push_back({links.bell(rank), POLLIN, 0});
}

template <class Byte>
void SharedMemoryTransport::post(Stream<Byte>& stream, std::span<Byte> data) {
  if (data.empty()) return;
  ensure(stream.count < max_posted, "few transfers are posted at once");
  stream.posted[(stream.first + stream.count++) % max_posted] = data;
  ++unfinished_;
}

void SharedMemoryTransport::post_send(Rank to, std::span<const std::byte> data) {
  post(peers_[index_of(to)].out, data);
  advance(peers_[index_of(to)].out, to);
}

void SharedMemoryTransport::post_receive(Rank from, std::span<std::byte> data) {
  post(peers_[index_of(from)].in, data);
}

template <class Byte>
bool SharedMemoryTransport::advance(Stream<Byte>& stream, Rank peer) {
  if (stream.count == 0) return false;
  std::span<Byte>& left = stream.posted[stream.first];
  size_t moved = 0;
  if constexpr (std::is_const_v<Byte>) {
    moved = stream.ring.write(left);
  } else {
    moved = stream.ring.read(left);
  }
  if (moved == 0) return false;

  left = left.subspan(moved);
  if (left.empty()) {
    stream.first = (stream.first + 1) % max_posted;
    --stream.count;
    --unfinished_;
  }
  if (links_.asleep(peer) && links_.asleep(peer).exchange(false))
    ::eventfd_write(links_.bell(peer), 1);
  return true;
}

bool SharedMemoryTransport::advance_all() {
  bool moved = false;
  for (Peer& peer : peers_) {
    moved |= advance(peer.out, peer.rank);
    moved |= advance(peer.in, peer.rank);
  }
  return moved;
}

void SharedMemoryTransport::wait() {
  for (Backoff backoff; unfinished_ > 0;) {
    if (advance_all()) {
      backoff = {};
    } else if (!backoff.pause()) {
      sleep();
    }
  }
}

void SharedMemoryTransport::sleep() {
  // A peer that moves bytes after this last look sees the flag, and rings.
  links_.asleep(rank_) = true;
  if (!advance_all()) {
    // The timeout is for a signal that went to another thread.
    constexpr int timeout_ms = 250;
    const int ready = ::poll(watched_.data(), watched_.size(), timeout_ms);
    throw_if_interrupted();
    for (size_t i = 0; ready > 0 && i < lifelines_.descriptors.size(); ++i) {
      if (watched_[i].revents != 0) lifelines_.report_loss(i);
    }
    eventfd_t rings = 0;
    ::eventfd_read(links_.bell(rank_), &rings);
  }
  links_.asleep(rank_) = false;
}

}  // namespace caravan
