#include "node/messages.h"

namespace caravan {

void Messenger::reserve_for_steps(const Capacity& capacity, size_t window_count) {
  buffer_.reserve(step_bytes(capacity, window_count).count);
}

Bytes Messenger::send_buffer(Rank to) {
  const auto length = static_cast<uint32_t>(buffer_.size());
  transport_.post_send(to, std::as_bytes(std::span(&length, 1)));
  transport_.post_send(to, buffer_);
  transport_.wait();
  return {sizeof length + length};
}

WireReader Messenger::receive(Rank from, Bytes limit) {
  uint32_t length = 0;
  transport_.post_receive(from, std::as_writable_bytes(std::span(&length, 1)));
  transport_.wait();
  if (length > limit.count) {
    fail("{} sent a message of {}; the limit is {}. Run one version on all nodes.",
         transport_.name(from), to_string(Bytes{length}), to_string(limit));
  }
  buffer_.resize(length);
  transport_.post_receive(from, buffer_);
  transport_.wait();
  return WireReader(buffer_);
}

}  // namespace caravan
