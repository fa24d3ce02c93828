#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>

#include <nlohmann/json.hpp>

#include <array>
#include <deque>
#include <thread>

#include "engine/start_nodes.h"
#include "fuzz/targets.h"
#include "model/random_weights.h"
#include "os/stopwatch.h"
#include "server/server.h"

namespace caravan::fuzz {
namespace {

/// An answer that takes longer is hung up on, which is worth trying too.
constexpr double patience_seconds = 0.1;

constexpr std::string_view short_template =
    "{# <tool_call> <think> #}{{ messages[-1].role }}{{ (messages[-1].content | string)[:9] }}";

Checkpoint tiny_checkpoint() {
  const ModelSpec spec{.family = "llama",
                       .layer_count = 1,
                       .width = 32,
                       .ffn_width = 32,
                       .head_count = 1,
                       .kv_head_count = 1,
                       .head_size = 32,
                       .vocabulary_size = byte_tokenizer().size(),
                       .trained_context = 64,
                       .rope = {.values = 32},
                       .windows = {0}};
  return with_random_weights({.source = "seeded", .spec = spec});
}

/// The whole of `caravan serve` on loopback, with a server for each syntax of tool calls.
struct Servers {
  Servers() {
    engine.load({});
    service.emplace(engine, byte_tokenizer());
    for (int syntax = 0; syntax < tool_syntax_count; ++syntax) {
      const ServedModel model{.names = {"tiny"},
                              .tokenizer = byte_tokenizer(),
                              .vocabulary_size = checkpoint.spec.vocabulary_size,
                              .embedding_size = checkpoint.spec.width,
                              .chat = {std::string(short_template)},
                              .format = {.syntax = static_cast<ToolSyntax>(syntax)},
                              .defaults = {.max_tokens = 4},
                              .seed_is_fixed = true};
      servers.emplace_back(ServerOptions{.port = 0}, model).attach(*service);
    }
    std::thread([this] { service->run(); }).detach();
    while (service->status().state == ServiceStatus::State::loading) std::this_thread::yield();
  }

  Checkpoint checkpoint = tiny_checkpoint();
  NodeOptions node{.given_resources = NodeResources{.isa = "fuzzed"}};
  std::unique_ptr<Cluster> cluster = start_nodes(1, node, {}, Key(), {});
  Engine engine{checkpoint, *cluster, {.node = node, .sequences = 4, .step_outputs = 4}};
  std::optional<Service> service;
  std::deque<Server> servers;
};

Descriptor connect_to(const Server& server) {
  const std::string port = server.address().substr(server.address().rfind(':') + 1);
  const sockaddr_in address{AF_INET, htons(std::stoi(port)), {htonl(INADDR_LOOPBACK)}};
  Descriptor socket(::socket(AF_INET, SOCK_STREAM, 0));
  // Closing resets the connection, or ports in TIME_WAIT would run out.
  const linger reset{1, 0};
  ::setsockopt(socket.number(), SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
  while (::connect(socket.number(), reinterpret_cast<const sockaddr*>(&address), sizeof(address))) {
    ensure(errno == EINTR || errno == EALREADY, "the server listens");
  }
  return socket;
}

/// Nothing, if the server has not closed the connection in time.
std::optional<std::string> read_all(const Descriptor& socket) {
  std::string answer;
  std::array<char, 16 << 10> bytes;
  for (const Stopwatch watch; watch.seconds() < patience_seconds;) {
    pollfd readable{socket.number(), POLLIN, 0};
    if (::poll(&readable, 1, 10) != 1) continue;
    const ssize_t count = ::recv(socket.number(), bytes.data(), bytes.size(), 0);
    if (count <= 0) return answer;
    answer.append(bytes.data(), count);
  }
  return std::nullopt;
}

void check_answer(std::string_view answer) {
  ensure(!answer.starts_with("HTTP/1.1 500"), "no request is the server's fault");
  const std::string_view head = take_until(answer, "\r\n\r\n");
  if (head.find("application/json") != std::string_view::npos) {
    ensure(Json::accept(answer), "a reply is JSON");
  }
}

}  // namespace

// A path on a line of its own and a body, or else any bytes in place of an HTTP request.
void requests(std::string_view input) {
  // Never destroyed, since its threads run until the process ends.
  static Servers& running = *new Servers;
  const Descriptor socket = connect_to(running.servers[input.size() % tool_syntax_count]);
  const auto send = [&](std::string_view bytes) {
    ::send(socket.number(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  };
  if (!input.starts_with('/')) {
    send(input);
    ::shutdown(socket.number(), SHUT_WR);
    read_all(socket);
    return;
  }
  const std::string_view path = take_until(input, "\n");
  send(fmt::format(
      "POST {} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{}",
      path.substr(0, path.find_first_of(" \r")), input.size(), input));
  if (const std::optional<std::string> answer = read_all(socket); answer && !answer->empty()) {
    check_answer(*answer);
  }
}

}  // namespace caravan::fuzz
