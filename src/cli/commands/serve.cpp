#include <malloc.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>

#include "cli/commands.h"
#include "cli/flags/serve_flags.h"
#include "cli/job/job.h"
#include "cli/job/prompt.h"
#include "cli/terminal.h"
#include "model/model.h"
#include "os/interrupt.h"

namespace caravan {
namespace {

/// While it lives, the first SIGTERM or SIGINT drains the server, and a second ends the process.
class DrainOnSignal {
 public:
  explicit DrainOnSignal(Server& server) {
    target = &server;
    struct sigaction action {};
    action.sa_handler = [](int /*signal*/) {
      for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, SIG_DFL);
      if (Server* running = target) running->drain();
    };
    action.sa_flags = SA_RESTART;
    for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
  }
  DrainOnSignal(const DrainOnSignal&) = delete;
  DrainOnSignal& operator=(const DrainOnSignal&) = delete;
  ~DrainOnSignal() { target = nullptr; }

 private:
  static inline std::atomic<Server*> target{nullptr};
};

// A log that nobody reads loses lines, rather than holding up connections.
void log_call(const std::string& line) {
  pollfd log{STDERR_FILENO, POLLOUT, 0};
  const std::string text = line + "\n";
  if (::poll(&log, 1, 0) == 1 && ::write(STDERR_FILENO, text.data(), text.size()) < 0) return;
}

/// A path's last part, or a name on Hugging Face as it was given.
std::string default_model_name(std::string given) {
  if (::access(given.c_str(), F_OK) != 0) return given;
  while (given.size() > 1 && given.ends_with('/')) given.pop_back();
  return given.substr(given.rfind('/') + 1);
}

// A note, not a failure: completions need no template, and some templates insist on tools.
void note_unusable_template(const ServedModel& model) {
  try {
    render_chat(single_turn("Hello"), model.tokenizer, model.chat);
  } catch (const Error& error) {
    print_note(fmt::format("note: a plain chat will be refused: {}", error.what()));
  }
}

ServedModel served_model(const ServeOptions& options, const Checkpoint& checkpoint) {
  ServedModel model{.names = options.names,
                    .tokenizer = tokenizer_of(checkpoint),
                    .vocabulary_size = checkpoint.spec.vocabulary_size,
                    .embedding_size = checkpoint.spec.width,
                    .defaults = options.defaults,
                    .seed_is_fixed = options.seed_is_fixed,
                    .pooling = options.pooling};
  if (model.names.empty()) model.names = {default_model_name(options.job.model.name)};
  // Clients see errors, and need not learn the server's paths.
  model.chat.template_text = chat_options_for(options.template_file).template_text;
  note_unusable_template(model);
  model.format = detect_reply_format(model.tokenizer, model.chat);
  return model;
}

/// Returns the part that flags of the server can lessen.
Bytes reserve_memory(Job& job, const ServeOptions& options) {
  EngineOptions& engine = job.engine_options();
  const ModelSpec& spec = job.checkpoint().spec;
  engine.reserved += Service::memory(spec, engine, options.service);
  const Bytes for_requests = server_memory(options.server.limits, options.service.queue_length,
                                           engine.context.value_or(default_context(spec)));
  engine.reserved += for_requests;
#ifdef M_ARENA_MAX
  // Otherwise each of many heaps keeps what the largest request on its threads once needed.
  ::mallopt(M_ARENA_MAX, 2);
#endif
  return for_requests;
}

Engine& plan_or_advise(Job& job, Bytes for_requests) {
  try {
    return job.plan();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::does_not_fit) throw;
    print_note(
        fmt::format("note: this node sets {} aside for requests. A lower --max-body-size, "
                    "--max-connections or --max-queue needs less.",
                    to_string(for_requests)));
    throw;
  }
}

void serve(const ServeOptions& options, const Output& /*output*/) {
  Job job(options.job);
  Speculation speculation(options.speculation, job);
  const Bytes for_requests = reserve_memory(job, options);
  const ServedModel model = served_model(options, job.checkpoint());

  std::optional<Service> service;
  ServerOptions server_options = options.server;
  server_options.log = log_call;
  server_options.files = web_page_files();
  Server server(server_options, model);
  print_note(fmt::format("listening on {}", server.address()));
  if (!server.on_loopback() && server_options.access.keys.empty()) {
    print_note("note: anyone who can reach this address can use the model. Set --api-key.");
  }

  ServiceOptions service_options = options.service;
  service_options.drafter = speculation.drafter();
  server.attach(
      service.emplace(plan_or_advise(job, for_requests), model.tokenizer, service_options));
  const double seconds = job.load();
  speculation.load();
  const DrainOnSignal draining(server);
  throw_if_interrupted();
  service->run([&] {
    print_note(fmt::format("ready after {:.2f} s: {} is at http://{}/v1", seconds,
                           model.names.front(), server.address()));
  });
}

}  // namespace

Action declare_serve(Flags& flags) {
  return make_action<ServeOptions>(flags, add_serve_flags, serve);
}

}  // namespace caravan
