#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/chat/line_source.h"

namespace caravan {

/// Lines that are edited in a terminal, with libedit. Null unless standard input is a terminal, and
/// standard error or output too. Tab completes `commands`. An empty `history_path` keeps no file.
std::unique_ptr<LineSource> make_line_editor(std::vector<std::string> commands,
                                             std::string history_path);

}  // namespace caravan
