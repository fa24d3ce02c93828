#include <nlohmann/json.hpp>

#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/terminal.h"

namespace caravan {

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

}  // namespace caravan
