#include "comm/tcp/tcp_transport.h"

#include <algorithm>

#include "comm/tcp/opening.h"
#include "comm/tcp/socket.h"
#include "os/interrupt.h"

namespace caravan::tcp {
namespace {

// So short a send is a message's length, and the message is posted next.
constexpr size_t longest_prefix = 8;
constexpr Duration inspection_period{200};

std::vector<std::string> member_names(const LinkOrder& order) {
  std::vector<std::string> names;
  for (const Member& member : order.members) names.push_back(member.name);
  return names;
}

template <class Work>
auto on_link(Overseer& overseer, Rank peer, const Work& work) -> decltype(work()) {
  overseer.check_plan();
  try {
    return work();
  } catch (const LinkFailure& failure) {
    overseer.report_broken_link(peer, failure.what());
    throw;  // Never reached, which compilers do not trust a virtual function for.
  }
}

}  // namespace

Channels dial_links(const Tls& tls, uint64_t job, const LinkOrder& order, Duration peer_timeout,
                    Overseer& overseer) {
  std::vector<std::optional<Opening>> openings(order.members.size());
  for (size_t peer = 0; peer < openings.size(); ++peer) {
    if (!dials(order.members, order.rank, rank_at(peer))) continue;
    on_link(overseer, rank_at(peer), [&] {
      const Member& member = order.members[peer];
      openings[peer].emplace(start_connecting(member.address), tls,
                             Attach{job, order.epoch, order.rank, member.seat});
    });
  }
  Channels channels(openings.size());
  const Patience patience(dial_limit(peer_timeout));
  while (true) {
    std::vector wishes{overseer.bell().wish()};
    for (size_t peer = 0; peer < openings.size(); ++peer) {
      if (!openings[peer] || channels[peer]) continue;
      Opening& opening = *openings[peer];
      on_link(overseer, rank_at(peer), [&] {
        if (opening.advance()) {
          require_welcome(opening.answer());
          channels[peer] = opening.take_channel();
        } else {
          patience.check();
          wishes.push_back(opening.channel().wish());
        }
      });
    }
    if (wishes.size() == 1) return channels;
    wait_for_any(wishes, signal_period);
    throw_if_interrupted();
  }
}

TcpTransport::TcpTransport(const LinkOrder& order, Channels channels, Duration peer_timeout,
                           Overseer& overseer)
    : StreamTransport(order.rank, member_names(order)),
      peer_timeout_(peer_timeout),
      overseer_(overseer),
      wishes_(channels.size() + 1, overseer.bell().wish()) {
  for (std::unique_ptr<Channel>& channel : channels) {
    if (channel) {
      channel->reserve_for_largest_write();
      keep_alive(channel->socket(), peer_timeout);
      memory_ += Channel::memory + cap_buffers(channel->socket(), channels.size() - 1);
    }
    links_.push_back({std::move(channel)});
  }
}

size_t TcpTransport::write_some(Rank to, std::span<const std::byte> data) {
  return on_link(overseer_, to, [&]() -> size_t {
    Link& link = links_[index_of(to)];
    if (link.taken == 0) {
      const std::span<const std::byte> next =
          data.size() < record_.size() ? std::span(record_).first(copy_unsent(to, record_))
                                       : data.first(std::min(data.size(), Channel::largest_write));
      link.held_back = next.size() <= longest_prefix && !link.held_back;
      if (link.held_back) return 0;
      link.channel->write(next);
      link.taken = next.size();
    }
    if (!link.channel->flush()) return 0;
    const size_t sent = std::min(link.taken, data.size());
    link.taken -= sent;
    return sent;
  });
}

size_t TcpTransport::read_some(Rank from, std::span<std::byte> data) {
  return on_link(overseer_, from, [&] { return links_[index_of(from)].channel->read(data); });
}

void TcpTransport::sleep() {
  for (size_t peer = 0; peer < links_.size(); ++peer) {
    const auto events = static_cast<short>((sends_to(rank_at(peer)) ? POLLOUT : 0) |
                                           (receives_from(rank_at(peer)) ? POLLIN : 0));
    wishes_[peer] = {events == 0 ? -1 : links_[peer].channel->socket(), events, 0};
  }
  wait_for_any(wishes_, inspection_period);
  check();
}

void TcpTransport::check() {
  throw_if_interrupted();
  overseer_.check_plan();
  const Clock::time_point now = Clock::now();
  if (now < next_inspection_) return;
  next_inspection_ = now + inspection_period / 2;
  for (size_t peer = 0; peer < links_.size(); ++peer) {
    if (links_[peer].channel && is_cut(links_[peer].channel->socket(), peer_timeout_)) {
      overseer_.report_broken_link(rank_at(peer),
                                   "nothing passed for " + in_seconds(peer_timeout_));
    }
  }
}

}  // namespace caravan::tcp
