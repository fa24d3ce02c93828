#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/generate.h"

namespace caravan {

/// What `/set` changes.
struct ReplySettings {
  GenerationRequest request;   ///< Without a prompt.
  bool seed_is_fixed = false;  ///< Otherwise each reply draws its own.
};

/// Reads `name=value;name=value` or `name value`, with the names of the server's fields or of the
/// flags. Throws `ErrorKind::usage` for an unknown name or a bad value.
ReplySettings with_assignments(ReplySettings settings, std::string_view assignments);

/// The usual settings, as `with_assignments` reads them.
std::string describe(const ReplySettings& settings);

}  // namespace caravan
