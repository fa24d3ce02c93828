#pragma once

#include <string>
#include <string_view>

namespace caravan {

/// What ends a command's help, or with no command the program's.
std::string examples_for(std::string_view command);

}  // namespace caravan
