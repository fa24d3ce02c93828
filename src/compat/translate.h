#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compat/surroundings.h"

namespace caravan::compat {

struct Translation {
  std::vector<std::string> arguments;
  std::vector<std::string> notes;  ///< For the user, one line each.
};

/// Turns a command line of distributed-llama, llama.cpp, MLC-LLM, Aphrodite or vLLM into Caravan's.
///
/// If `program`, the path that was started, has the name of one of their programs, that settles the
/// engine. Otherwise it is the one that explains most of the line, and a line that Caravan explains
/// as well comes back unchanged. Most flags that nobody knows are left for the parser to refuse.
/// Fails as `ErrorKind::usage` on what would change the output and is not supported.
Translation translate(std::string_view program, const std::vector<std::string>& arguments,
                      const Surroundings& surroundings);

}  // namespace caravan::compat
