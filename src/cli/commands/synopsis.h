#pragma once

#include <string>
#include <vector>

// The commands and their flags as plain text, for the man page and the shells' completions.

namespace caravan {

struct FlagSynopsis {
  std::vector<std::string> names;  ///< Those with a dash.
  bool is_positional = false;      ///< Whether its value may also stand alone.
  bool is_required = false;
  std::string type;  ///< Empty if it takes no value.
  std::string help;

  /// The words that it takes, parted by spaces; empty if it takes others too.
  std::string choices() const;
  bool takes_path() const;
};

struct CommandSynopsis {
  std::string name;
  std::string help;
  std::vector<FlagSynopsis> flags;
};

/// The default command is the first.
std::vector<CommandSynopsis> command_synopses();

}  // namespace caravan
