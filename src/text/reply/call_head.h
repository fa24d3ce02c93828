#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "text/reply/reply_format.h"
#include "text/reply/scanning.h"

namespace caravan {

/// A tool call as far as its arguments.
struct CallHead {
  Match match = Match::maybe;
  std::string name;
  size_t length = 0;
  /// Set if they came before the name or not as an object. The head is then the whole call.
  std::optional<std::string> arguments;
};

/// Reads what follows the mark that opens a call. More text never changes a `yes` or a `no`.
CallHead read_call_head(ToolSyntax syntax, std::string_view text);

}  // namespace caravan
