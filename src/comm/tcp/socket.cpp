#include "comm/tcp/socket.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <future>
#include <system_error>
#include <thread>

#include "base/error.h"
#include "base/utf8.h"
#include "os/files.h"

namespace caravan::tcp {
namespace {

// Enough for a gigabit link with a round trip of 4 ms. The kernel doubles it for its bookkeeping.
constexpr int largest_socket_buffer = 512 << 10;

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t length = sizeof storage;

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
};

struct Lookup {
  std::vector<SocketAddress> addresses;
  int error = 0;
};

Lookup look_up(const Endpoint& endpoint, int flags) {
  addrinfo hints{};
  hints.ai_flags = flags | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* list = nullptr;
  Lookup found;
  found.error =
      ::getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &hints, &list);
  for (const addrinfo* each = list; each != nullptr; each = each->ai_next) {
    SocketAddress& address = found.addresses.emplace_back();
    address.length = each->ai_addrlen;
    std::memcpy(&address.storage, each->ai_addr, each->ai_addrlen);
  }
  if (list != nullptr) ::freeaddrinfo(list);
  std::ranges::stable_sort(found.addresses, {},
                           [](const SocketAddress& each) { return each.storage.ss_family; });
  return found;
}

// The resolver can be neither hurried nor stopped, so it gets a thread that may be left behind.
Lookup look_up_name(const Endpoint& endpoint, const Patience& patience) {
  std::packaged_task<Lookup()> task([endpoint] { return look_up(endpoint, 0); });
  std::future<Lookup> answer = task.get_future();
  std::thread(std::move(task)).detach();
  try {
    while (answer.wait_for(Duration{10}) != std::future_status::ready) patience.check();
  } catch (const LinkFailure&) {
    throw LinkFailure("its name was not found in time");
  }
  return answer.get();
}

Endpoint numeric(SocketAddress address) {
  std::array<char, NI_MAXHOST> host{};
  ::getnameinfo(address.get(), address.length, host.data(), host.size(), nullptr, 0,
                NI_NUMERICHOST);
  sockaddr_in head{};  // The port has the same place in both families.
  std::memcpy(&head, &address.storage, sizeof head);
  Endpoint endpoint{host.data(), ntohs(head.sin_port)};
  constexpr std::string_view mapped = "::ffff:";
  if (endpoint.host.starts_with(mapped) && endpoint.host.find('.') != std::string::npos) {
    endpoint.host.erase(0, mapped.size());
  }
  return endpoint;
}

void set_option(int socket, int level, int name, int value) {
  ::setsockopt(socket, level, name, &value, sizeof value);
}

int socket_option(int socket, int name) {
  int value = 0;
  socklen_t length = sizeof value;
  ::getsockopt(socket, SOL_SOCKET, name, &value, &length);
  return value;
}

// Accepted sockets inherit these options. The window can shrink later, but not grow.
Descriptor new_socket(int family) {
  Descriptor socket(::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) return socket;
  set_option(socket.number(), IPPROTO_TCP, TCP_NODELAY, 1);
  cap_buffers(socket.number(), 1);
  return socket;
}

std::chrono::seconds probe_period(Duration timeout) {
  return std::chrono::seconds(std::max<int64_t>(timeout.count() / 4000, 1));
}

[[noreturn]] void fail_to_listen(const Endpoint& endpoint, const std::string& cause,
                                 std::string_view cure) {
  fail("cannot listen on {}: {}. {}", printable(to_string(endpoint)), cause, cure);
}

}  // namespace

std::vector<Endpoint> resolve(const Endpoint& endpoint, const Patience& patience) {
  Lookup found = look_up(endpoint, AI_NUMERICHOST);
  if (found.addresses.empty()) found = look_up_name(endpoint, patience);
  if (found.addresses.empty()) {
    throw LinkFailure(fmt::format("its name was not found ({})", ::gai_strerror(found.error)));
  }
  std::vector<Endpoint> addresses(found.addresses.size());
  std::ranges::transform(found.addresses, addresses.begin(), numeric);
  return addresses;
}

bool is_loopback(const Endpoint& address) {
  return address.host.starts_with("127.") || address.host == "::1";
}

Descriptor start_connecting(const Endpoint& address) {
  Lookup found = look_up(address, AI_NUMERICHOST);
  if (found.addresses.empty()) {
    throw LinkFailure(fmt::format("its address, {}, is not valid here", printable(address.host)));
  }
  SocketAddress& target = found.addresses[0];
  Descriptor socket = new_socket(target.storage.ss_family);
  if (!socket ||
      (::connect(socket.number(), target.get(), target.length) != 0 && errno != EINPROGRESS)) {
    throw LinkFailure(last_system_error());
  }
  return socket;
}

bool is_connected(int socket) {
  SocketAddress address;
  return ::getpeername(socket, address.get(), &address.length) == 0;
}

Descriptor connect_to(const Endpoint& endpoint, const Patience& patience) {
  std::vector<Descriptor> sockets;
  std::vector<pollfd> wishes;
  std::string cause;
  for (const Endpoint& address : resolve(endpoint, patience)) {
    try {
      sockets.push_back(start_connecting(address));
      wishes.push_back({sockets.back().number(), POLLOUT, 0});
    } catch (const LinkFailure& failure) {
      cause = failure.what();
    }
  }
  for (size_t left = sockets.size(); left > 0;) {
    patience.wait(wishes);
    for (size_t i = 0; i < wishes.size(); ++i) {
      if (wishes[i].revents == 0) continue;
      const int error = socket_option(wishes[i].fd, SO_ERROR);
      if (error == 0) return std::move(sockets[i]);
      cause = std::generic_category().message(error);
      wishes[i] = {-1, 0, 0};
      --left;
    }
  }
  throw LinkFailure(cause);
}

Descriptor listen_on(const Endpoint& endpoint) {
  if (endpoint.host.empty()) {
    return listen_on({new_socket(AF_INET6) ? "::" : "0.0.0.0", endpoint.port});
  }
  constexpr std::string_view choose_host = "Give --host an address of this machine.";
  Lookup found = look_up(endpoint, 0);
  if (found.addresses.empty()) fail_to_listen(endpoint, ::gai_strerror(found.error), choose_host);
  SocketAddress& address = found.addresses[0];
  Descriptor socket = new_socket(address.storage.ss_family);
  if (!socket) fail_to_listen(endpoint, last_system_error(), choose_host);
  // A restarted worker must not wait for its old connections to expire.
  set_option(socket.number(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (address.storage.ss_family == AF_INET6) {
    set_option(socket.number(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
  }
  if (::bind(socket.number(), address.get(), address.length) != 0 ||
      ::listen(socket.number(), 4 * max_workers) != 0) {
    const std::string_view cure = errno == EADDRINUSE
                                      ? "Stop what listens there, or choose another --port."
                                  : errno == EACCES ? "Choose a --port above 1023."
                                                    : choose_host;
    fail_to_listen(endpoint, last_system_error(), cure);
  }
  return socket;
}

Descriptor accept_from(int listener) {
  return Descriptor(::accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

Endpoint own_address(int socket) {
  SocketAddress address;
  ::getsockname(socket, address.get(), &address.length);
  return numeric(address);
}

Endpoint peer_address(int socket) {
  SocketAddress address;
  if (::getpeername(socket, address.get(), &address.length) != 0) return {"unknown", 0};
  return numeric(address);
}

Bytes cap_buffers(int socket, size_t link_count) {
  const auto share = static_cast<int>(mebibytes(1).count / link_count);
  Bytes total;
  for (const int direction : {SO_SNDBUF, SO_RCVBUF}) {
    set_option(socket, SOL_SOCKET, direction, std::clamp(share, 128 << 10, largest_socket_buffer));
    total.count += socket_option(socket, direction);
  }
  return total;
}

void keep_alive(int socket, Duration timeout) {
  const auto period_s = static_cast<int>(probe_period(timeout).count());
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, period_s);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, period_s);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 30);
}

// TCP_USER_TIMEOUT would be simpler, but also ends a link whose reader is merely slow.
bool is_cut(int socket, Duration timeout) {
  tcp_info info{};
  socklen_t length = sizeof info;
  if (::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &length) != 0) return false;
  const Duration silence{std::min(info.tcpi_last_ack_recv, info.tcpi_last_data_recv)};
  const bool asked_twice = info.tcpi_probes >= 2 || info.tcpi_retransmits >= 2;
  // An idle link may have been silent for one period when it was cut.
  return asked_twice && silence > std::max(timeout, Duration{1500}) + probe_period(timeout);
}

}  // namespace caravan::tcp
