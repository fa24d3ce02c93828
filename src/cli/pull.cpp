#include <nlohmann/json.hpp>

#include "base/utf8.h"
#include "cli/commands.h"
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
  const std::optional<HubName> name = parse_hub_name(command.model);
  if (!name) {
    fail_as(ErrorKind::usage,
            "\"{}\" is not a name on Hugging Face. Give owner/repo or owner/repo:Q4_K_M.",
            printable(command.model));
  }
  const std::string path = pull_model(*name, {.refresh = true, .progress = download_progress()});
  output.text(path + "\n");
  output.result({{"path", path}});
}

}  // namespace

Action declare_pull(Flags& flags) { return make_action<PullCommand>(flags, declare, execute); }

}  // namespace caravan
