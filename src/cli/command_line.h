#pragma once

#include <span>

#include "cli/commands.h"

namespace caravan {

struct Command {
  const char* name;
  const char* help;
  Action (*declare)(Flags&);
};

std::span<const Command> all_commands();

/// Throws `ErrorKind::usage`. Sets `json` if `--json` was given, even then.
Action parse_command_line(std::span<const Command> commands, std::vector<std::string> arguments,
                          bool& json);

}  // namespace caravan
