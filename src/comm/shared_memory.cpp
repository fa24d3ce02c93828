#include "comm/shared_memory.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "os/files.h"
#include "os/interrupt.h"

namespace caravan {
namespace {

constexpr size_t flag_spacing = 128;

// A node's rings come to about 4 MiB, however many peers it has.
size_t ring_capacity_for(uint32_t nodes) {
  return std::max<size_t>(std::bit_floor(mebibytes(2).count / nodes), kibibytes(16).count);
}

std::vector<Rank> all_ranks(uint32_t nodes) {
  std::vector<Rank> ranks;
  while (ranks.size() < nodes) ranks.push_back(rank_at(ranks.size()));
  return ranks;
}

std::vector<std::string> local_names(const std::vector<Rank>& members) {
  std::vector<std::string> names(members.size());
  std::ranges::transform(members, names.begin(), local_node_name);
  return names;
}

}  // namespace

std::string local_node_name(Rank rank) { return fmt::format("local:{}", index_of(rank)); }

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

SharedLinks::Signals& SharedLinks::signals(Rank rank) const {
  return *reinterpret_cast<Signals*>(memory_.data() + index_of(rank) * flag_spacing);
}

void SharedLinks::clear() const {
  for (const Rank from : all_ranks(node_count())) {
    for (const Rank to : all_ranks(node_count())) ring(from, to).clear();
  }
}

SharedMemoryTransport::SharedMemoryTransport(const SharedLinks& links, Rank rank,
                                             Lifelines lifelines)
    : SharedMemoryTransport(links, all_ranks(links.node_count()), rank, std::move(lifelines)) {}

SharedMemoryTransport::SharedMemoryTransport(const SharedLinks& links, std::vector<Rank> members,
                                             Rank own, Lifelines lifelines)
    : StreamTransport(rank_at(std::ranges::find(members, own) - members.begin()),
                      local_names(members)),
      links_(links),
      members_(std::move(members)),
      own_(own),
      lifelines_(std::move(lifelines)) {
  for (const int descriptor : lifelines_.descriptors) watched_.push_back({descriptor, POLLIN, 0});
  watched_.push_back({links.bell(own), POLLIN, 0});
}

size_t SharedMemoryTransport::write_some(Rank to, std::span<const std::byte> data) {
  const Rank member = members_[index_of(to)];
  return wake_if_moved(member, links_.ring(own_, member).write(data));
}

size_t SharedMemoryTransport::read_some(Rank from, std::span<std::byte> data) {
  const Rank member = members_[index_of(from)];
  return wake_if_moved(member, links_.ring(member, own_).read(data));
}

size_t SharedMemoryTransport::wake_if_moved(Rank member, size_t moved) const {
  std::atomic<bool>& asleep = links_.signals(member).asleep;
  if (moved > 0 && asleep && asleep.exchange(false)) ::eventfd_write(links_.bell(member), 1);
  return moved;
}

void SharedMemoryTransport::sleep() {
  // A peer that moves bytes after this last look sees the flag, and rings.
  links_.signals(own_).asleep = true;
  // The timeout is for silent nodes, and for a signal that went to another thread.
  constexpr int timeout_ms = 100;
  if (!move_bytes()) watch(timeout_ms);
  links_.signals(own_).asleep = false;
}

void SharedMemoryTransport::watch(int timeout_ms) {
  const int ready = ::poll(watched_.data(), watched_.size(), timeout_ms);
  throw_if_interrupted();
  for (size_t i = 0; ready > 0 && i < lifelines_.descriptors.size(); ++i) {
    if (watched_[i].revents != 0) lifelines_.report_loss(i);
  }
  if (lifelines_.check_silence) lifelines_.check_silence();
  eventfd_t rings = 0;
  ::eventfd_read(links_.bell(own_), &rings);
}

}  // namespace caravan
