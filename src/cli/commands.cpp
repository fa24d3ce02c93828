#include "cli/commands.h"

#include <fcntl.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <csignal>
#include <cstdio>

#include "cli/command_line.h"
#include "cli/foreign_lines.h"
#include "cli/job/ranks.h"
#include "cli/reports/plan_report.h"
#include "cli/terminal.h"
#include "os/interrupt.h"

namespace caravan {
namespace {

constexpr Command commands[] = {
    {"run", "Continues a text (the default command)", declare_run},
    {"chat", "Holds a conversation in the terminal", declare_chat},
    {"serve", "Answers OpenAI's API over HTTP", declare_serve},
    {"tokenize", "Prints a text's token ids", declare_tokenize},
    {"perplexity", "Scores a text as llama-perplexity does", declare_perplexity},
    {"bench", "Measures prompt and decoding speed", declare_bench},
    {"worker", "Lends this machine to one job after another", declare_worker},
    {"key", "Makes the cluster's key, and prints the line to run on each worker", declare_key},
    {"plan", "Shows who would hold what, and the speed to expect", declare_plan},
    {"nodes", "Checks workers: their resources, links and test hash", declare_nodes},
    {"inspect", "Says what a file is", declare_inspect},
    {"pull", "Downloads a model", declare_pull},
    {"list", "Shows the downloaded models", declare_list},
    {"remove", "Deletes a downloaded model", declare_remove},
    {"quantize", "Writes a quantized GGUF file", declare_quantize},
    {"manual", "Prints the man page", declare_manual},
    {"completions", "Prints a script that lets a shell complete commands", declare_completions},
};

struct Ending {
  const char* kind;
  int status;
};

Ending ending_for(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::bad_input: return {"bad_input", 1};
    case ErrorKind::usage: return {"usage", 2};
    case ErrorKind::does_not_fit: return {"does_not_fit", 3};
    case ErrorKind::node_lost: return {"node_lost", 4};
    case ErrorKind::interrupted: return {"interrupted", 128 + interrupting_signal()};
    case ErrorKind::internal: break;
  }
  return {"internal", 1};
}

int report_failure(const Error& error, bool json) {
  const Ending ending = ending_for(error.kind());
  if (is_worker_rank()) {
    report_to_leader(error);
    return ending.status;
  }
  print_note(fmt::format("caravan: {}", error.what()));
  if (json) {
    const Json node = error.node().empty() ? Json() : Json(error.node());
    const Json details = {{"kind", ending.kind}, {"message", error.what()}, {"node", node}};
    Json result = {{"error", details}};
    if (const auto* refusal = dynamic_cast<const Refusal*>(&error)) {
      add_refusal_fields(*refusal, result);
    }
    if (const auto* partial = dynamic_cast<const ErrorWithResult*>(&error)) {
      result.update(partial->result());
    }
    // Not through `Output`: the failure may be that it cannot be written.
    std::puts(to_json_text(result).c_str());
  }
  return ending.status;
}

// A closed standard stream would lend its number to the next file or link that is opened, and text
// meant for the user would land there. Its stand-in refuses writes just as it did.
void fill_closed_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDONLY);
  }
}

int run_own_part(std::string_view program, const std::vector<std::string>& arguments) {
  bool json = std::ranges::count(arguments, "--json") > 0;
  const auto parse = [&] {
    return parse_command_line(commands, in_own_words(commands, program, arguments), json);
  };
  try {
    // A launcher may also start a standing worker on each host.
    if (arguments.empty() || arguments[0] != "worker") join_ranks();
    catch_interrupts();
    if (is_worker_rank()) serve_as_rank(parse);
    parse()(Output(json));
    return 0;
  } catch (const Error& error) {
    // A signal to the whole process group ends the other nodes too, which is no loss.
    if (interrupting_signal() == 0) return report_failure(error, json);
    return report_failure({ErrorKind::interrupted, "interrupted."}, json);
  } catch (const std::bad_alloc&) {
    return report_failure(
        {ErrorKind::does_not_fit, "out of memory. Free some, or use a smaller model."}, json);
  } catch (const std::exception& error) {
    return report_failure({ErrorKind::internal, fmt::format("a bug in Caravan: {}", error.what())},
                          json);
  }
}

}  // namespace

std::span<const Command> all_commands() { return commands; }

void Output::text(std::string_view text) const {
  if (!json_) print_answer(text);
}

void Output::result(const Json& object) const {
  if (json_) print_answer(to_json_text(object) + "\n");
}

int run_command_line(std::string_view program, const std::vector<std::string>& arguments) {
  fill_closed_standard_streams();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return leave_ranks(run_own_part(program, arguments));
}

}  // namespace caravan
