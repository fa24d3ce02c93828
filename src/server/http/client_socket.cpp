#include "server/http/client_socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <span>

namespace caravan {
namespace {

constexpr int most_unsent_bytes = 32 << 10;
constexpr size_t receive_bytes = 8 << 10;

bool poll_until(std::span<pollfd> watched, ClientSocket::Clock::time_point deadline) {
  for (;;) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - ClientSocket::Clock::now());
    const int ready = ::poll(watched.data(), watched.size(),
                             static_cast<int>(std::clamp<int64_t>(left.count(), 0, INT32_MAX)));
    if (ready >= 0 || errno != EINTR) return ready > 0;
  }
}

bool would_block() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

ClientSocket::ClientSocket(Descriptor socket) : socket_(std::move(socket)) {
  const int on = 1;
  ::setsockopt(socket_.number(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  // Left alone, the kernel would keep megabytes for a client that does not read. A small SO_SNDBUF
  // would leave one segment in flight on loopback, and each would wait for a delayed ACK.
  ::setsockopt(socket_.number(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &most_unsent_bytes,
               sizeof most_unsent_bytes);
}

bool ClientSocket::wait_for(short events, Clock::time_point deadline) const {
  std::array watched{pollfd{socket_.number(), events, 0}};
  return Clock::now() < deadline && poll_until(watched, deadline);
}

bool ClientSocket::receive(std::string& buffer, Clock::time_point deadline) {
  std::array<char, receive_bytes> bytes;
  while (wait_for(POLLIN, deadline)) {
    const ssize_t count = ::recv(socket_.number(), bytes.data(), bytes.size(), 0);
    if (count > 0) {
      buffer.append(bytes.data(), count);
      return true;
    }
    if (count == 0 || !would_block()) throw ClientGone();
  }
  return false;
}

void ClientSocket::send(std::string_view bytes, Clock::time_point deadline) {
  while (!bytes.empty()) {
    const ssize_t count = ::send(socket_.number(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (!would_block() || !wait_for(POLLOUT, deadline)) {
      throw ClientGone();
    }
  }
}

void ClientSocket::watch(const Bell& bell, Clock::time_point deadline) {
  std::array watched{pollfd{socket_.number(), POLLRDHUP, 0}, pollfd{bell.number(), POLLIN, 0}};
  poll_until(watched, deadline);
  if (watched[0].revents != 0) throw ClientGone();
  bell.clear();
}

void ClientSocket::linger(Clock::time_point deadline) {
  ::shutdown(socket_.number(), SHUT_WR);
  for (std::string dropped; receive(dropped, deadline);) dropped.clear();
}

void ClientSocket::hang_up() const { ::shutdown(socket_.number(), SHUT_RDWR); }

}  // namespace caravan
