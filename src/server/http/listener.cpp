#include "server/http/listener.h"

#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>

#include "base/error.h"
#include "base/utf8.h"

namespace caravan {
namespace {

HttpListener described_listener(Descriptor socket) {
  sockaddr_storage bound{};
  socklen_t size = sizeof bound;
  auto* address = reinterpret_cast<sockaddr*>(&bound);
  ::getsockname(socket.number(), address, &size);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  ::getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
                NI_NUMERICHOST | NI_NUMERICSERV);
  const std::string name = host.data();
  return {std::move(socket),
          (bound.ss_family == AF_INET6 ? "[" + name + "]" : name) + ":" + port.data(),
          name.starts_with("127.") || name == "::1" || name.starts_with("::ffff:127.")};
}

}  // namespace

HttpListener listen_for_http(const std::string& host, uint16_t port) {
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  const std::string name = bracketed ? host.substr(1, host.size() - 2) : host;
  const addrinfo wanted{.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = ::getaddrinfo(name.c_str(), std::to_string(port).c_str(), &wanted, &found)) {
    fail("cannot listen on \"{}\": {}. Give --host an address of this machine.", printable(host),
         ::gai_strerror(code));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
  int cause = EAFNOSUPPORT;
  // IPv4 first: more clients reach "localhost" there.
  for (const int family : {AF_INET, AF_INET6}) {
    for (const addrinfo* place = found; place != nullptr; place = place->ai_next) {
      if (place->ai_family != family || cause == EADDRINUSE) continue;
      Descriptor socket(::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
      const int on = 1;
      if (socket && ::setsockopt(socket.number(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
          ::bind(socket.number(), place->ai_addr, place->ai_addrlen) == 0 &&
          ::listen(socket.number(), SOMAXCONN) == 0) {
        return described_listener(std::move(socket));
      }
      cause = errno;
    }
  }
  fail("cannot listen on {}:{}: {}. Choose another --host or --port.", printable(host), port,
       std::strerror(cause));
}

}  // namespace caravan
