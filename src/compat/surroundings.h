#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"

namespace caravan::compat {

/// A file's text becomes a word of the line, which is copied many times.
inline constexpr Bytes max_read_size = mebibytes(4);

struct OwnFlag {
  std::string names;  ///< As in "-m,--model".
  bool takes_value;
};

/// All that a translation knows beside the command line.
struct Surroundings {
  /// Caravan's commands, with their flags.
  std::map<std::string, std::vector<OwnFlag>, std::less<>> commands;
  std::function<bool(const std::string& path)> exists;
  /// The text of a regular file of up to `max_read_size`, with LF for CRLF; otherwise nothing.
  std::function<std::optional<std::string>(const std::string& path)> read;

  /// Null if the command has no such flag.
  const OwnFlag* find(std::string_view command, std::string_view flag) const;
};

}  // namespace caravan::compat
