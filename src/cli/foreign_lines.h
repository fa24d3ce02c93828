#pragma once

#include "cli/command_line.h"

namespace caravan {

/// The arguments as Caravan's parser takes them, though they may be another engine's. Prints what
/// the user should know of the translation.
std::vector<std::string> in_own_words(std::span<const Command> commands, std::string_view program,
                                      const std::vector<std::string>& arguments);

}  // namespace caravan
