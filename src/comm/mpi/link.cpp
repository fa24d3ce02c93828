#include "comm/mpi/link.h"

#include <algorithm>
#include <cstddef>

namespace caravan {
namespace {

constexpr int stream_tag = 1;
constexpr int notice_tag = 2;

}  // namespace

MpiLink::MpiLink(const MpiLibrary& library, Rank peer, size_t chunk_bytes)
    : library_(library),
      peer_(static_cast<int>(index_of(peer))),
      chunk_bytes_(chunk_bytes),
      buffers_(chunk_bytes * 2 * chunks) {
  for (int slot = receives; slot < receives + chunks; ++slot)
    receive(slot, stream_tag, chunk(slot), chunk_bytes_);
  receive(notice_in, notice_tag, &notice_in_, sizeof notice_in_);
}

Bytes MpiLink::memory() const {
  return {buffers_.size() + 2 * chunks_between_fences * chunk_bytes_};
}

bool MpiLink::is_free(int slot, int* size) {
  if (!busy_[slot]) return true;
  int finished = 0;
  library_.check(library_.calls().test(peer_ * slot_count + slot, &finished, size));
  busy_[slot] = finished == 0;
  return !busy_[slot];
}

void MpiLink::send(int slot, int tag, const void* data, size_t size) {
  library_.check(library_.calls().send(peer_ * slot_count + slot, peer_, tag, data,
                                       static_cast<int>(size), slot == fence));
  busy_[slot] = true;
}

void MpiLink::receive(int slot, int tag, void* data, size_t capacity) {
  library_.check(library_.calls().receive(peer_ * slot_count + slot, peer_, tag, data,
                                          static_cast<int>(capacity)));
  busy_[slot] = true;
}

size_t MpiLink::write(std::span<const std::byte> data) {
  if (chunks_sent_ == (fences_sent_ + 1) * chunks_between_fences) {
    if (!is_free(fence)) return 0;
    send(fence, stream_tag, buffers_.data(), 0);
    ++fences_sent_;
  }
  const int slot = sends + static_cast<int>(chunks_sent_ % chunks);
  if (!is_free(slot)) return 0;
  const size_t count = std::min(data.size(), chunk_bytes_);
  std::copy_n(data.data(), count, chunk(slot));
  send(slot, stream_tag, chunk(slot), count);
  ++chunks_sent_;
  return count;
}

bool MpiLink::fetch() {
  while (unread_.empty()) {
    const int slot = receives + static_cast<int>(messages_read_ % chunks);
    int size = 0;
    if (!is_free(slot, &size)) return false;
    unread_ = {chunk(slot), static_cast<size_t>(size)};
    consume(0);  // Passes over a fence.
  }
  return true;
}

void MpiLink::consume(size_t count) {
  unread_ = unread_.subspan(count);
  if (!unread_.empty()) return;
  const int slot = receives + static_cast<int>(messages_read_++ % chunks);
  receive(slot, stream_tag, chunk(slot), chunk_bytes_);
}

size_t MpiLink::read(std::span<std::byte> data) {
  if (!fetch()) return 0;
  const size_t count = std::min(data.size(), unread_.size());
  std::copy_n(unread_.data(), count, data.data());
  consume(count);
  return count;
}

bool MpiLink::flushed() {
  for (int slot = sends; slot < sends + chunks; ++slot) {
    if (!is_free(slot)) return false;
  }
  return true;
}

void MpiLink::notify(const MpiNotice& notice) {
  const int kind = static_cast<int>(notice.kind);
  if (ended_ || !is_free(notices_out + kind)) return;
  MpiNotice& kept = notices_out_[kind] = notice;
  kept.messages = chunks_sent_ + fences_sent_;
  ended_ = notice.kind == MpiNotice::Kind::end;
  const bool has_text = notice.kind == MpiNotice::Kind::failure;
  send(notices_out + kind, notice_tag, &kept, has_text ? sizeof kept : offsetof(MpiNotice, text));
}

bool MpiLink::take_notice(MpiNotice& notice) {
  if (peer_ended_ || !is_free(notice_in)) return false;
  notice = notice_in_;
  notice.text.back() = '\0';
  peer_ended_ = notice.kind == MpiNotice::Kind::end;
  if (!peer_ended_) receive(notice_in, notice_tag, &notice_in_, sizeof notice_in_);
  return true;
}

bool MpiLink::drain() {
  while (fetch()) consume(unread_.size());
  bool sent = flushed() && is_free(fence);
  for (int slot = notices_out; slot < notice_in; ++slot) sent = sent && is_free(slot);
  return sent && peer_ended_ && messages_read_ == notice_in_.messages;
}

}  // namespace caravan
