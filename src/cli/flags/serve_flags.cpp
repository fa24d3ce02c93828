#include "cli/flags/serve_flags.h"

#include <cstdlib>

#include "cli/flags/sampling_flags.h"
#include "cli/flags/scheduling_flags.h"
#include "os/files.h"

namespace caravan {
namespace {

constexpr uint32_t default_parallel = 8;
/// Embeddings and a prompt's log probabilities take an output for each token, so a Step has so many
/// beyond those of the requests that decode.
constexpr uint32_t spare_outputs = 8;

void add_api_keys(AccessOptions& access, std::string_view source, std::string_view text) {
  const std::vector<std::string> keys = parse_api_keys(text);
  // An unset variable in a script must not leave the server open.
  if (keys.empty())
    fail_as(ErrorKind::usage, "{} holds no key. Give one, or leave it out.", source);
  access.keys.insert(access.keys.end(), keys.begin(), keys.end());
}

void add_access_flags(Flags& flags, AccessOptions& access) {
  flags.value("--api-key,--api-keys", "KEY", "What clients must send; may be repeated",
              [&access](const std::string& text) { add_api_keys(access, "--api-key", text); });
  flags.value("--api-key-file", "FILE", "The same, one a line", [&access](const std::string& path) {
    add_api_keys(access, path, decode_text(read_file(path, mebibytes(1))));
  });
  flags.value("--cors-origin", "ORIGIN",
              "Lets this site's pages call, or with * any; may be repeated",
              [&access](const std::string& text) {
                if (text != "*" && text.find("://") == std::string::npos) {
                  fail_as(ErrorKind::usage,
                          "--cors-origin got \"{}\", but takes * or one like "
                          "http://localhost:3000.",
                          printable(text));
                }
                access.origins.push_back(text);
              });
  flags.value("--allowed-host", "NAME", "A name by which clients reach the server; may be repeated",
              [&access](const std::string& text) { access.hosts.push_back(text); });
  flags.then([&access] {
    for (const char* name : {"CARAVAN_API_KEY", "LLAMA_API_KEY", "VLLM_API_KEY"}) {
      const char* text = std::getenv(name);
      if (access.keys.empty() && text != nullptr && *text != '\0') add_api_keys(access, name, text);
    }
  });
}

void add_seconds_flag(Flags& flags, const char* name, const char* help, double least,
                      std::chrono::milliseconds& target) {
  flags.value(name, "S", help, [=, &target](const std::string& text) {
    const auto seconds = parse_number<double>(name, text, least, 86400);
    target = std::chrono::milliseconds(static_cast<int64_t>(1000 * seconds));
  });
}

void add_limit_flags(Flags& flags, ServeOptions& serve) {
  HttpLimits& limits = serve.server.limits;
  serve.job.engine.sequences = default_parallel;
  serve.service.queue_length = 128;
  flags.number("--parallel,--max-num-seqs", "Requests that run at once (default: 8)",
               serve.job.engine.sequences, 1, 256);
  flags.number("--max-queue", "Requests that may wait (default: 128)", serve.service.queue_length,
               0, 65536);
  flags.number("--max-connections", "Open connections (default: 128)", limits.connections, 1, 4096);
  flags.value("--max-body-size", "SIZE", "Of a request (default: 1M)",
              [&limits](const std::string& text) {
                limits.body = parse_size("--max-body-size", text);
                if (limits.body < kibibytes(1) || limits.body > max_chat_request_size) {
                  fail_as(ErrorKind::usage, "--max-body-size got \"{}\", but takes 1K to {}.",
                          printable(text), to_string(max_chat_request_size));
                }
              });
  add_seconds_flag(flags, "--timeout", "For a client to send or take anything (default: 30)", 0.1,
                   limits.timeout);
  add_seconds_flag(flags, "--drain-timeout", "For answers to end after SIGTERM (default: 30)", 0,
                   serve.server.drain_timeout);
}

}  // namespace

void add_serve_flags(Flags& flags, ServeOptions& serve) {
  // The Service keeps trying by itself, and clients should hear of it meanwhile.
  serve.job.engine.return_timeout = {};
  add_job_flags(flags, serve.job);
  flags.text("--host", "HOST", "The address to listen on (default: 127.0.0.1)", serve.server.host);
  flags.number("--port", "0 picks a free one (default: 8080)", serve.server.port, 0, UINT16_MAX);
  flags.value("-a,--alias,--served-model-name", "NAME",
              "The model's name in the API; may be repeated",
              [&serve](const std::string& text) { serve.names.push_back(text); });
  flags.text("--chat-template,--chat-template-file", "FILE",
             "A Jinja template, or its text, in place of the model's", serve.template_file);
  flags.value(
      "--pooling", "mean|last", "How embeddings are made (default: mean)",
      [&serve](const std::string& text) {
        serve.pooling = static_cast<Pooling>(parse_choice("--pooling", text, {"mean", "last"}));
      });
  add_access_flags(flags, serve.server.access);
  add_limit_flags(flags, serve);
  add_scheduling_flags(flags, serve.job.engine, serve.service);
  add_speculation_flags(flags, serve.speculation);
  add_context_shift_flags(flags, serve.defaults);
  add_sampling_flags(flags, serve.defaults);
  flags.then([&flags, &serve, drawn_seed = serve.defaults.sampling.seed] {
    serve.seed_is_fixed = flags.given("--seed") && serve.defaults.sampling.seed != drawn_seed;
    EngineOptions& engine = serve.job.engine;
    engine.step_outputs = std::max(engine.sequences, default_parallel) + spare_outputs;
  });
}

}  // namespace caravan
