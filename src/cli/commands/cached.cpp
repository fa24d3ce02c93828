// `list` and `remove`.

#include <nlohmann/json.hpp>

#include <cstdlib>

#include "cli/commands.h"
#include "cli/flags/model_flags.h"
#include "cli/terminal.h"
#include "hub/cached_models.h"

namespace caravan {
namespace {

HubSettings settings_of_environment() {
  return read_hub_settings([](const char* variable) { return std::getenv(variable); });
}

void list_models(const Output& output) {
  const HubSettings settings = settings_of_environment();
  Json models = Json::array();
  Bytes total;
  for (const CachedModel& model : list_cached_models(settings)) {
    output.text(fmt::format("{:>10}  {}{}\n", to_string(model.size), model.name,
                            model.is_complete ? "" : "  (incomplete)"));
    Json ggufs = Json::array();
    for (const CachedGguf& gguf : model.ggufs) {
      output.text(fmt::format("{:>10}    {}\n", to_string(gguf.size), printable(gguf.name, 1024)));
      ggufs.push_back({{"name", gguf.name}, {"bytes", gguf.size.count}});
    }
    models.push_back({{"name", model.name},
                      {"path", model.folder},
                      {"bytes", model.size.count},
                      {"complete", model.is_complete},
                      {"ggufs", std::move(ggufs)}});
    total += model.size;
  }
  const std::string cache = settings.cache;
  print_note(models.empty()
                 ? fmt::format("There are no models in {}. `caravan pull` downloads one.", cache)
                 : fmt::format("{} in all, in {}", to_string(total), cache));
  output.result({{"path", cache}, {"bytes", total.count}, {"models", std::move(models)}});
}

// To a download, the address of a file or a revision stands for its whole repository.
HubName name_to_remove(const std::string& text) {
  HubName name = hub_name_in(text);
  if (name.tag.empty() && !text.ends_with(name.repository)) {
    fail_as(ErrorKind::usage,
            "\"{0}\" is a page of {1}, but only a whole repository or one GGUF can be removed. "
            "Give {1} or {1}:TYPE.",
            printable(text, 200), name.repository);
  }
  return name;
}

struct RemoveCommand {
  std::vector<HubName> models;
};

void declare(Flags& flags, RemoveCommand& command) {
  flags
      .value(
          "MODEL,-m,--model", "NAME", "owner/repo, or owner/repo:TYPE for one GGUF in it",
          [&command](const std::string& text) { command.models.push_back(name_to_remove(text)); })
      .required();
}

void execute(const RemoveCommand& command, const Output& output) {
  const HubSettings settings = settings_of_environment();
  Bytes total;
  for (const HubName& name : command.models) {
    const Bytes freed = remove_cached_model(settings, name);
    output.text(fmt::format("Removed {}{}{}, which frees {}.\n", name.repository,
                            name.tag.empty() ? "" : ":", printable(name.tag), to_string(freed)));
    total += freed;
  }
  output.result({{"freed_bytes", total.count}});
}

}  // namespace

Action declare_list(Flags& /*flags*/) { return list_models; }

Action declare_remove(Flags& flags) { return make_action<RemoveCommand>(flags, declare, execute); }

}  // namespace caravan
