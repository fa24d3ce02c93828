#include "cli/commands/synopsis.h"

#include "base/split.h"
#include "cli/command_line.h"

namespace caravan {
namespace {

FlagSynopsis synopsis_of(const Flag& flag) {
  FlagSynopsis synopsis{.is_required = flag.is_required,
                        .type = flag.type == nullptr ? "" : flag.type,
                        .help = flag.help};
  for (const std::string& name : split(flag.names, ",")) {
    if (name.starts_with('-')) {
      synopsis.names.push_back(name);
    } else {
      synopsis.is_positional = true;
    }
  }
  return synopsis;
}

}  // namespace

std::string FlagSynopsis::choices() const {
  const bool only_words =
      type.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_|") == std::string::npos;
  std::string words = only_words ? type : "";
  std::ranges::replace(words, '|', ' ');
  return words;
}

bool FlagSynopsis::takes_path() const {
  return type == "FILE" || type == "DIR" || type == "PATH" || type.ends_with("MODEL");
}

std::vector<CommandSynopsis> command_synopses() {
  std::vector<CommandSynopsis> synopses;
  for (const Command& command : all_commands()) {
    Flags flags;
    const Action owner_of_values = command.declare(flags);
    CommandSynopsis synopsis{command.name, command.help};
    for (const Flag& flag : flags.all()) synopsis.flags.push_back(synopsis_of(flag));
    synopsis.flags.push_back({.names = {"--json"}, .help = "Prints one JSON object"});
    synopsis.flags.push_back({.names = {"-h", "--help"}, .help = "Lists the options"});
    synopses.push_back(std::move(synopsis));
  }
  return synopses;
}

}  // namespace caravan
