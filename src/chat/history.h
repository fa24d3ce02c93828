#pragma once

#include <string>
#include <vector>

#include "base/units.h"

// The lines that were typed in earlier chats.

namespace caravan {

inline constexpr size_t max_history_lines = 500;
inline constexpr Bytes max_history_line_size = kibibytes(4);

/// `caravan/history.json` in `XDG_STATE_HOME` or `~/.local/state`; empty for a user without a home.
std::string default_history_path();

/// The oldest first; none if the file is missing or empty. Fails if it is damaged or newer.
std::vector<std::string> read_history(const std::string& path);

/// Adds to what the file holds now, so that chats side by side share it. Its folder is the user's
/// alone. Leaves out a line that is too long, repeats the last, or starts with a space.
void add_to_history(const std::string& path, const std::string& line);

}  // namespace caravan
