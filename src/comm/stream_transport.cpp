#include "comm/stream_transport.h"

#include <algorithm>

#include "base/error.h"
#include "os/backoff.h"

namespace caravan {

StreamTransport::StreamTransport(Rank rank, const std::vector<std::string>& names) : rank_(rank) {
  for (const std::string& name : names) peers_.push_back({rank_at(peers_.size()), name});
}

template <class Byte>
void StreamTransport::post(Queue<Byte>& queue, std::span<Byte> data) {
  if (data.empty()) return;
  ensure(queue.count < max_posted, "few transfers are posted at once");
  queue.transfers[(queue.first + queue.count++) % max_posted] = {data, posted_++};
}

template <class Byte>
bool StreamTransport::move(Queue<Byte>& queue, Rank peer) {
  if (queue.count == 0) return false;
  std::span<Byte>& left = queue.transfers[queue.first].left;
  size_t moved = 0;
  if constexpr (std::is_const_v<Byte>) {
    moved = write_some(peer, left);
  } else {
    moved = read_some(peer, left);
  }
  left = left.subspan(moved);
  if (left.empty()) {
    queue.first = (queue.first + 1) % max_posted;
    --queue.count;
  }
  return moved > 0;
}

void StreamTransport::post_send(Rank to, std::span<const std::byte> data) {
  post(peers_[index_of(to)].out, data);
  while (move(peers_[index_of(to)].out, to)) {
  }
}

void StreamTransport::post_receive(Rank from, std::span<std::byte> data) {
  post(peers_[index_of(from)].in, data);
}

size_t StreamTransport::copy_unsent(Rank to, std::span<std::byte> out) const {
  const Queue<const std::byte>& queue = peers_[index_of(to)].out;
  size_t copied = 0;
  for (size_t i = 0; i < queue.count && copied < out.size(); ++i) {
    const std::span<const std::byte> left = queue.transfers[(queue.first + i) % max_posted].left;
    const size_t length = std::min(left.size(), out.size() - copied);
    std::copy_n(left.data(), length, &out[copied]);
    copied += length;
  }
  return copied;
}

bool StreamTransport::move_bytes() {
  bool moved = false;
  for (Peer& peer : peers_) {
    moved |= move(peer.out, peer.rank);
    moved |= move(peer.in, peer.rank);
  }
  return moved;
}

bool StreamTransport::finished(Mark mark) const {
  return std::ranges::none_of(peers_, [mark](const Peer& peer) {
    return peer.out.holds_back(mark) || peer.in.holds_back(mark);
  });
}

bool StreamTransport::advance(Mark mark) {
  while (move_bytes()) {
  }
  return finished(mark);
}

void StreamTransport::wait_until(Mark mark) {
  for (Backoff backoff; !finished(mark);) {
    if (move_bytes()) {
      backoff = {};
    } else if (!backoff.pause()) {
      sleep();
    }
  }
}

}  // namespace caravan
