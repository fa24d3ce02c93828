#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "server/access.h"
#include "server/api/api_call.h"
#include "server/http/http_server.h"
#include "server/web_page.h"

namespace caravan {

struct ServerOptions {
  std::string host = "127.0.0.1";
  uint16_t port = 8080;
  AccessOptions access;
  HttpLimits limits;
  std::chrono::milliseconds drain_timeout = std::chrono::seconds(30);
  std::vector<StaticFile> files;
  /// Hears a line for each call, on any thread. No line holds a prompt, an answer or a key.
  std::function<void(const std::string& line)> log;
};

/// What a Server's connections and requests may take, for `EngineOptions::reserved`.
Bytes server_memory(const HttpLimits& limits, uint32_t queue_length, uint32_t context);

/// The OpenAI API over HTTP, on threads of its own. It answers 503 until it has a Service that
/// runs.
class Server {
 public:
  /// Listens at once. Fails if the address is taken.
  Server(const ServerOptions& options, ServedModel model);

  const std::string& address() const { return listener_.address; }
  bool on_loopback() const { return listener_.loopback; }

  /// Once. The Service must outlive the Server.
  void attach(Service& service) { service_ = &service; }
  /// Takes no more connections, and stops the Service once the calls under way have ended or their
  /// time is up. A signal handler may call it.
  void drain() { http_.drain(options_.drain_timeout); }

 private:
  void handle(HttpCall& call);
  void answer_health(HttpCall& call) const;
  bool answer_status(HttpCall& call, std::string_view path, const Service& service) const;
  void record(const HttpCall& call, double seconds);

  ServerOptions options_;
  ServedModel model_;
  HttpListener listener_;
  Access access_;
  Metrics metrics_;
  RequestMemory memory_;
  std::atomic<Service*> service_{nullptr};
  HttpServer http_;  ///< Last, as its threads use all the rest.
};

}  // namespace caravan
