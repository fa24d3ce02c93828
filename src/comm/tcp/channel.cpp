#include "comm/tcp/channel.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>
#include <system_error>

#include "base/error.h"

namespace caravan::tcp {
namespace {

constexpr size_t longest_line = 100;
// AES-GCM wears a key out after 2^24 records, which a server reaches in days.
constexpr uint32_t writes_per_key = 1 << 14;

using FrameLength = uint32_t;

bool would_block() { return errno == EAGAIN || errno == EINTR; }

// The listener finds that out, and its alert differs between versions of OpenSSL.
bool shows_another_key(unsigned long error) {
  const int reason = ERR_GET_REASON(error);
  return reason == SSL_R_BINDER_DOES_NOT_VERIFY || reason == SSL_R_TLSV1_ALERT_DECRYPT_ERROR ||
         reason == SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER;
}

}  // namespace

// OpenSSL's own socket BIO would make a system call for each record, and raise SIGPIPE.
const BIO_METHOD* Channel::socket_method() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = ::BIO_meth_new(::BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "caravan");
    if (made == nullptr) throw std::bad_alloc();
    ::BIO_meth_set_write(made, [](BIO* bio, const char* data, int size) {
      try {
        static_cast<Channel*>(::BIO_get_data(bio))->write_plain({data, static_cast<size_t>(size)});
        return size;
      } catch (const std::bad_alloc&) {
        return -1;  // No exception may pass through OpenSSL.
      }
    });
    ::BIO_meth_set_read(made, [](BIO* bio, char* data, int size) {
      Channel& channel = *static_cast<Channel*>(::BIO_get_data(bio));
      const size_t count = channel.receive(data, size);
      BIO_clear_retry_flags(bio);
      if (channel.starved_) BIO_set_retry_read(bio);
      return count > 0 ? static_cast<int>(count) : -1;
    });
    ::BIO_meth_set_ctrl(made, [](BIO* /*bio*/, int command, long /*number*/, void* /*pointer*/) {
      return command == BIO_CTRL_FLUSH ? 1L : 0L;
    });
    return made;
  }();
  return method;
}

size_t Channel::receive(void* data, size_t size) {
  const ssize_t count = ::recv(socket(), data, size, 0);
  starved_ = count < 0 && would_block();
  if (count > 0) return count;
  if (!starved_) socket_error_ = count == 0 ? 0 : errno;
  return 0;
}

void Channel::fail_link() const {
  ::ERR_clear_error();
  if (!socket_error_) throw LinkFailure("its data arrived damaged");
  const int error = *socket_error_;
  const bool closed = error == 0 || error == ECONNRESET || error == EPIPE;
  throw LinkFailure(closed ? "it closed the connection" : std::generic_category().message(error));
}

pollfd Channel::wish() const {
  return {socket(), static_cast<short>(backlog_.empty() ? POLLIN : POLLIN | POLLOUT), 0};
}

void Channel::write_plain(std::string_view text) {
  backlog_.insert(backlog_.end(), text.begin(), text.end());
}

std::optional<std::string> Channel::read_line() {
  // Byte by byte, since what follows belongs to TLS.
  for (char next = 0; receive(&next, 1) == 1; line_ += next) {
    if (next == '\n' || line_.size() == longest_line) return line_;
  }
  if (!hung_up()) return std::nullopt;
  if (line_.empty()) fail_link();
  return line_;
}

void Channel::start_tls(const Tls& tls, Side side) {
  session_ = tls.new_session(side);
  BIO* bio = ::BIO_new(socket_method());
  if (bio == nullptr) throw std::bad_alloc();
  ::BIO_set_data(bio, this);
  ::BIO_set_init(bio, 1);
  ::SSL_set_bio(session_.get(), bio, bio);
}

bool Channel::shake_hands() {
  starved_ = false;
  ::ERR_clear_error();
  const bool done = ::SSL_do_handshake(session_.get()) == 1;
  const unsigned long error = ::ERR_peek_error();
  ::ERR_clear_error();
  if (hung_up()) fail_link();
  flush();  // The alert after a failure, too.
  if (!done && starved_) return false;
  if (done && ::SSL_session_reused(session_.get()) == 1) return true;
  if (done || shows_another_key(error)) {
    throw LinkFailure("it has another key", WorkerState::wrong_key);
  }
  const char* reason = ::ERR_reason_error_string(error);
  throw LinkFailure(fmt::format("TLS failed ({})", reason != nullptr ? reason : "no reason"));
}

std::string_view Channel::cipher() const { return SSL_get_cipher_name(session_.get()); }

void Channel::reserve_for_largest_write() { backlog_.reserve(largest_write + 1024); }

void Channel::write(std::span<const std::byte> data) {
  if (++writes_ % writes_per_key == 0) {
    ::SSL_key_update(session_.get(), SSL_KEY_UPDATE_NOT_REQUESTED);
  }
  size_t written = 0;
  if (::SSL_write_ex(session_.get(), data.data(), data.size(), &written) != 1) {
    ::ERR_clear_error();
    socket_error_ = socket_error_.value_or(EPROTO);
  }
}

bool Channel::flush() {
  if (hung_up()) fail_link();
  if (backlog_.empty()) return true;
  const ssize_t count =
      ::send(socket(), &backlog_[flushed_], backlog_.size() - flushed_, MSG_NOSIGNAL);
  if (count < 0 && would_block()) return false;
  if (count < 0) {
    socket_error_ = errno;
    fail_link();
  }
  flushed_ += count;
  if (flushed_ < backlog_.size()) return false;
  backlog_.clear();
  flushed_ = 0;
  return true;
}

size_t Channel::read(std::span<std::byte> data) {
  starved_ = false;
  size_t count = 0;
  if (::SSL_read_ex(session_.get(), data.data(), data.size(), &count) == 1) return count;
  if (!starved_) fail_link();
  return 0;
}

void Channel::write_frame(std::span<const std::byte> frame) {
  const auto length = static_cast<FrameLength>(frame.size());
  std::vector<std::byte> whole(sizeof length + length);
  std::memcpy(whole.data(), &length, sizeof length);
  std::memcpy(whole.data() + sizeof length, frame.data(), length);
  write(whole);
}

std::optional<std::vector<std::byte>> Channel::read_frame() {
  while (true) {
    FrameLength length = 0;
    if (frame_filled_ >= sizeof length) std::memcpy(&length, frame_.data(), sizeof length);
    if (length > largest_write) throw LinkFailure("it sent a message that is too long");
    frame_.resize(sizeof length + length);
    if (frame_filled_ == frame_.size()) {
      frame_filled_ = 0;
      return std::vector(frame_.begin() + sizeof length, frame_.end());
    }
    const size_t count = read(std::span(frame_).subspan(frame_filled_));
    if (count == 0) return std::nullopt;
    frame_filled_ += count;
  }
}

}  // namespace caravan::tcp
