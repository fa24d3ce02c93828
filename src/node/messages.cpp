#include "node/messages.h"

namespace caravan {

void read_message(const Transport& transport, Rank from, std::span<const std::byte> message,
                  FunctionRef<void(WireReader&)> read) {
  try {
    WireReader reader(message);
    read(reader);
    reader.finish();
  } catch (const Error&) {
    fail("{} sent a malformed message. Run one version on all nodes.", transport.name(from));
  }
}

Bytes Messenger::send_buffer(Rank to) {
  const auto length = static_cast<uint32_t>(buffer_.size());
  transport_.post_send(to, std::as_bytes(std::span(&length, 1)));
  transport_.post_send(to, buffer_);
  transport_.wait();
  return {sizeof length + length};
}

std::span<const std::byte> Messenger::receive(Rank from, Bytes limit) {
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
  return buffer_;
}

}  // namespace caravan
