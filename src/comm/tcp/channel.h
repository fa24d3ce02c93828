#pragma once

#include <openssl/bio.h>

#include <optional>
#include <string_view>

#include "base/units.h"
#include "comm/tcp/tls.h"
#include "comm/tcp/waiting.h"

namespace caravan::tcp {

/// One connection: a line of plain text each way, then TLS. Nothing blocks, and all but `write` may
/// throw LinkFailure. What is written stays in a backlog until `flush` has sent it.
class Channel {
 public:
  /// The most to `write` between two complete flushes without allocating.
  static constexpr size_t largest_write = 64 << 10;
  /// The backlog, and OpenSSL's buffers and state.
  static constexpr Bytes memory = kibibytes(192);

  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  int socket() const { return socket_.number(); }
  /// What to wait for once a read has brought nothing.
  pollfd wish() const;

  void write_plain(std::string_view text);
  /// Without its end. A line that is too long for a greeting is cut short.
  std::optional<std::string> read_line();

  void start_tls(const Tls& tls, Side side);
  /// Goes on as far as it can. True once both ends have proved that they have the key.
  bool shake_hands();
  std::string_view cipher() const;

  void reserve_for_largest_write();
  void write(std::span<const std::byte> data);
  /// True once the kernel has all of it.
  bool flush();
  size_t read(std::span<std::byte> data);

  /// Whole messages of up to `largest_write` bytes. Reading takes nothing beyond a frame's end.
  void write_frame(std::span<const std::byte> frame);
  std::optional<std::vector<std::byte>> read_frame();

  /// Whether the other end has closed it, or the network has failed.
  bool hung_up() const { return socket_error_.has_value(); }

 private:
  static const BIO_METHOD* socket_method();
  /// 0 if nothing has come, or if it has `hung_up`.
  size_t receive(void* data, size_t size);
  [[noreturn]] void fail_link() const;

  Descriptor socket_;
  TlsSession session_;
  std::vector<char> backlog_;
  size_t flushed_ = 0;
  bool starved_ = false;             ///< The last `receive` would have blocked.
  std::optional<int> socket_error_;  ///< 0 for an orderly close.
  uint32_t writes_ = 0;
  std::string line_;
  std::vector<std::byte> frame_;
  size_t frame_filled_ = 0;
};

}  // namespace caravan::tcp
