#include "server/server.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/utf8.h"
#include "server/status.h"

namespace caravan {
namespace {

struct ApiRoute {
  std::string_view method;
  std::string_view path;
  void (*answer)(const ApiCall& call);
};

constexpr ApiRoute api_routes[] = {
    {"POST", "/chat/completions", answer_chat}, {"POST", "/completions", answer_completion},
    {"POST", "/responses", answer_response},    {"POST", "/embeddings", answer_embeddings},
    {"POST", "/tokenize", answer_tokenize},     {"POST", "/detokenize", answer_detokenize},
    {"GET", "/models", answer_models},
};

/// Clients differ on whether the address that they are given ends in /v1, or in a slash.
std::string_view route_path(std::string_view path) {
  while (path.starts_with("//")) path.remove_prefix(1);
  if (path.starts_with("/v1/")) path.remove_prefix(3);
  while (path.starts_with("//")) path.remove_prefix(1);
  if (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return path.starts_with("/models/") ? "/models" : path;
}

void require_method(HttpCall& call, std::string_view method) {
  const std::string& given = call.head().method;
  if (given == method || (given == "HEAD" && method == "GET")) return;
  call.add_header("Allow", method == "GET" ? "GET, HEAD" : method);
  throw HttpError(405, fmt::format("{} takes {}, not {}.", printable(call.head().path), method,
                                   printable(given)));
}

}  // namespace

Bytes server_memory(const HttpLimits& limits, uint32_t queue_length, uint32_t context) {
  // The stack that a thread touches, a head, a small body and the socket's buffers.
  constexpr Bytes connection = kibibytes(128);
  // The most that was measured: in bodies of tiny messages, or of one endless word.
  constexpr uint64_t parsed_bytes_per_byte = 64;
  const uint64_t in_preparation =
      limits.body.count + RequestMemory::small_places * HttpLimits::small_body.count;
  const uint64_t waiting_prompts = uint64_t{queue_length} * context * 2 * sizeof(TokenId);
  return Bytes{limits.connections * connection.count + parsed_bytes_per_byte * in_preparation +
               waiting_prompts} +
         limits.shared_bodies();
}

Server::Server(const ServerOptions& options, ServedModel model)
    : options_(options),
      model_(std::move(model)),
      listener_(listen_for_http(options.host, options.port)),
      access_(options.access, listener_.loopback),
      http_(std::move(listener_.socket), options.limits,
            {[this](HttpCall& call) { handle(call); },
             [this](const HttpCall& call, double seconds) { record(call, seconds); },
             [this] {
               if (Service* service = service_) service->stop();
             }}) {}

void Server::handle(HttpCall& call) {
  access_.check_browser(call);
  if (call.head().method == "OPTIONS") return call.respond(204, "", "");
  const std::string_view path = route_path(call.head().path);
  if (path == "/health") return answer_health(call);
  if (const auto file = std::ranges::find(options_.files, call.head().path, &StaticFile::path);
      file != options_.files.end()) {
    require_method(call, "GET");
    return answer_with_file(call, *file);
  }
  if (!access_.has_key(call.head())) {
    throw HttpError(401, "the API key is missing or wrong. Send `Authorization: Bearer KEY`.",
                    "invalid_api_key");
  }
  Service* service = service_;
  if (service == nullptr)
    throw HttpError(503, "the model is still loading. Try again soon.", "loading");
  if (answer_status(call, path, *service)) return;
  const auto* route = std::ranges::find(api_routes, path, &ApiRoute::path);
  if (route == std::end(api_routes)) {
    throw HttpError(404, fmt::format("there is nothing at {}. The API is at /v1/chat/completions, "
                                     "/v1/models and so on.",
                                     printable(call.head().path)));
  }
  require_method(call, route->method);
  route->answer({call, model_, *service, metrics_, memory_});
}

void Server::answer_health(HttpCall& call) const {
  require_method(call, "GET");
  const Service* service = service_;
  const ServiceStatus status = service != nullptr ? service->status() : ServiceStatus();
  call.respond_json(health_json(status, access_.has_key(call.head())),
                    takes_requests(status) ? 200 : 503);
}

bool Server::answer_status(HttpCall& call, std::string_view path, const Service& service) const {
  if (path != "/cluster" && path != "/metrics") return false;
  require_method(call, "GET");
  if (path == "/cluster") {
    call.respond_json(cluster_json(service.status(), model_.names.front()));
  } else {
    call.respond(200, "text/plain; version=0.0.4; charset=utf-8",
                 metrics_.text(service.status(), http_.connections()));
  }
  return true;
}

void Server::record(const HttpCall& call, double seconds) {
  constexpr int client_left = 499;  // As nginx counts it.
  const int status = call.status() == 0 ? client_left : call.status();
  metrics_.count_call(status);
  const std::string_view path = route_path(call.head().path);
  const bool polled = path == "/health" || (call.head().method == "GET" && status == 200);
  if (!options_.log || polled) return;
  options_.log(fmt::format("{} {} {} {:.2f} s{}{}", printable(call.head().method, 12),
                           printable(call.head().path, 40), status, seconds,
                           call.note.empty() ? "" : ", ", call.note));
}

}  // namespace caravan
