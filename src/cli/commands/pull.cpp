#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/flags/model_flags.h"
#include "cli/terminal.h"

namespace caravan {
namespace {

struct PullCommand {
  std::string model;
};

void declare(Flags& flags, PullCommand& pull) {
  flags
      .text("MODEL,-m,--model", "NAME", "owner/repo, or owner/repo:TYPE for one GGUF in it",
            pull.model)
      .required();
}

void execute(const PullCommand& command, const Output& output) {
  const std::string path =
      pull_model(hub_name_in(command.model), {.refresh = true, .progress = download_progress()});
  output.text(path + "\n");
  output.result({{"path", path}});
}

}  // namespace

Action declare_pull(Flags& flags) { return make_action<PullCommand>(flags, declare, execute); }

}  // namespace caravan
