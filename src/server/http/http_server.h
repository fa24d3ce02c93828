#pragma once

#include <functional>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "server/http/call.h"
#include "server/http/listener.h"

namespace caravan {

struct HttpHooks {
  /// Answers a call whose head has been read. What it throws before answering becomes the answer.
  std::function<void(HttpCall& call)> handle;
  /// After each call, with a status of 0 if the client left before it was answered.
  std::function<void(const HttpCall& call, double seconds)> on_end;
  /// Once, during a drain: the last call has ended, or their time is up. Then it should make the
  /// calls that still wait for something end.
  std::function<void()> on_drained;
};

/// HTTP/1.1 with a thread for each connection. Connections are few and mostly wait, and so a
/// handler may block or compute without holding up any other.
class HttpServer {
 public:
  /// Starts serving, on threads of its own.
  HttpServer(Descriptor listener, const HttpLimits& limits, HttpHooks hooks);
  /// Gives the calls under way a moment, and hangs up on the rest.
  ~HttpServer();

  /// Takes no more connections, and lets the calls under way end. A signal handler may call it.
  void drain(std::chrono::milliseconds at_most);
  uint32_t connections() const { return connection_count_; }

 private:
  using Clock = ClientSocket::Clock;

  struct Connection {
    explicit Connection(Descriptor accepted) : socket(std::move(accepted)) {}

    ClientSocket socket;
    std::thread thread;
    /// Since when it has waited for a request's head or the client's end; never while it serves
    /// one.
    Clock::time_point idle_since = Clock::now();
    bool evicted = false;
    bool ended = false;
  };
  struct Refused {
    Descriptor socket;
    Clock::time_point until;
  };

  void accept_until_drained();
  void accept_one();
  bool make_room();
  void refuse(Descriptor socket);
  void wait_and_tidy();
  void wait_for_calls(const std::function<bool()>& give_up);
  void serve(Connection& connection);
  bool serve_call(Connection& connection, std::string& input);
  void set_idle(Connection& connection, bool idle);

  Descriptor listener_;
  HttpCommons commons_;
  HttpHooks hooks_;
  Bell bell_;
  std::atomic<int32_t> drain_milliseconds_{0};
  std::atomic<bool> closing_{false};
  std::atomic<uint32_t> connection_count_{0};
  std::mutex mutex_;  ///< For the state of each connection. Only the acceptor changes the lists.
  std::list<Connection> connections_;
  std::vector<Refused> refused_;
  std::thread acceptor_;
};

}  // namespace caravan
