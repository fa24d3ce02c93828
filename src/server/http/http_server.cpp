#include "server/http/http_server.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "os/stopwatch.h"

namespace caravan {
namespace {

constexpr auto never_idle = ClientSocket::Clock::time_point::max();
/// A younger connection's request may well be on its way.
constexpr auto least_age_to_evict = std::chrono::seconds(1);
constexpr auto linger_time = std::chrono::seconds(2);
constexpr size_t most_refused_sockets = 64;

/// Whether the client has closed its side.
bool drop_arrived_bytes(const Descriptor& socket) {
  std::array<char, 16 << 10> bytes;
  const ssize_t count = ::recv(socket.number(), bytes.data(), bytes.size(), 0);
  return count == 0 || (count < 0 && errno != EAGAIN);
}

}  // namespace

HttpServer::HttpServer(Descriptor listener, const HttpLimits& limits, HttpHooks hooks)
    : listener_(std::move(listener)), commons_{limits}, hooks_(std::move(hooks)), acceptor_([this] {
        accept_until_drained();
      }) {}

HttpServer::~HttpServer() {
  closing_ = true;
  drain({});
  acceptor_.join();
}

void HttpServer::drain(std::chrono::milliseconds at_most) {
  drain_milliseconds_ = static_cast<int32_t>(at_most.count());
  commons_.draining = true;
  bell_.ring();
}

void HttpServer::accept_until_drained() {
  while (!commons_.draining) {
    accept_one();
    wait_and_tidy();
  }
  listener_ = {};
  const Clock::time_point start = Clock::now();
  wait_for_calls(
      [&] { return Clock::now() - start >= std::chrono::milliseconds(drain_milliseconds_); });
  if (hooks_.on_drained) hooks_.on_drained();
  // The calls hear of their end only after the Step under way, which may take minutes.
  wait_for_calls([&] { return closing_.load(); });
  const Clock::time_point last_words = Clock::now() + linger_time;
  wait_for_calls([&] { return Clock::now() >= last_words; });
  for (const Connection& connection : connections_) connection.socket.hang_up();
  for (Connection& connection : connections_) connection.thread.join();
}

void HttpServer::wait_for_calls(const std::function<bool()>& give_up) {
  while (!connections_.empty() && !give_up()) {
    {
      const std::lock_guard lock(mutex_);
      for (const Connection& connection : connections_) {
        if (connection.idle_since != never_idle) connection.socket.hang_up();
      }
    }
    wait_and_tidy();
  }
}

void HttpServer::wait_and_tidy() {
  std::vector<pollfd> watched{{bell_.number(), POLLIN, 0}, {listener_.number(), POLLIN, 0}};
  for (const Refused& refused : refused_) watched.push_back({refused.socket.number(), POLLIN, 0});
  ::poll(watched.data(), watched.size(), commons_.draining || !refused_.empty() ? 100 : -1);
  bell_.clear();

  std::erase_if(refused_, [](const Refused& refused) {
    return drop_arrived_bytes(refused.socket) || Clock::now() > refused.until;
  });
  const std::lock_guard lock(mutex_);
  connections_.remove_if([](Connection& connection) {
    if (connection.ended) connection.thread.join();
    return connection.ended;
  });
  connection_count_ = connections_.size();
}

void HttpServer::accept_one() {
  Descriptor socket(::accept4(listener_.number(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket) {
    // The listener stays readable while descriptors are short.
    if (errno != EAGAIN) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return;
  }
  const std::lock_guard lock(mutex_);
  if (!make_room()) return refuse(std::move(socket));
  Connection& connection = connections_.emplace_back(std::move(socket));
  try {
    connection.thread = std::thread([this, &connection] { serve(connection); });
  } catch (const std::system_error&) {
    connections_.pop_back();
  }
  connection_count_ = connections_.size();
}

// Connections that send nothing, or a head byte by byte, must not keep others out.
bool HttpServer::make_room() {
  Connection* oldest = nullptr;
  uint32_t count = 0;
  for (Connection& connection : connections_) {
    if (connection.evicted || connection.ended) continue;
    ++count;
    if (oldest == nullptr || connection.idle_since < oldest->idle_since) oldest = &connection;
  }
  if (count < commons_.limits.connections) return true;
  if (oldest == nullptr || oldest->idle_since > Clock::now() - least_age_to_evict) return false;
  oldest->evicted = true;
  oldest->socket.hang_up();
  return true;
}

void HttpServer::refuse(Descriptor socket) {
  const std::string body =
      HttpError(429, fmt::format("all {} connections are in use. Try again soon, or raise "
                                 "--max-connections.",
                                 commons_.limits.connections))
          .json();
  const std::string answer = fmt::format(
      "{}Connection: close\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{}",
      status_lines(429), body.size(), body);
  ::send(socket.number(), answer.data(), answer.size(), MSG_NOSIGNAL);
  ::shutdown(socket.number(), SHUT_WR);
  if (refused_.size() == most_refused_sockets) refused_.erase(refused_.begin());
  refused_.push_back({std::move(socket), Clock::now() + linger_time});
}

void HttpServer::set_idle(Connection& connection, bool idle) {
  const std::lock_guard lock(mutex_);
  connection.idle_since = idle ? Clock::now() : never_idle;
}

void HttpServer::serve(Connection& connection) {
  try {
    for (std::string input; serve_call(connection, input);) set_idle(connection, true);
    // Many clients read a refusal only when they have sent all, however slow their link.
    set_idle(connection, true);
    connection.socket.linger(Clock::now() + commons_.limits.timeout);
  } catch (...) {
    // The client has left, or memory is too short even for an error. Either ends only this one.
    connection.socket.hang_up();
  }
  const std::lock_guard lock(mutex_);
  connection.ended = true;
  bell_.ring();
}

bool HttpServer::serve_call(Connection& connection, std::string& input) {
  HttpCall call(connection.socket, input, commons_);
  Stopwatch watch;
  try {
    try {
      call.read_head();
      set_idle(connection, false);
      watch.lap();
      hooks_.handle(call);
    } catch (const std::exception&) {
      const HttpError error = current_http_error();
      if (call.status() == 0) call.respond_json(error.json(), error.status());
    }
  } catch (const ClientGone&) {
    if (call.head().method.empty()) throw;
    call.note = "the client left";
  }
  if (hooks_.on_end) hooks_.on_end(call, watch.seconds());
  return call.can_take_another();
}

}  // namespace caravan
