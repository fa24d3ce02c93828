#pragma once

#include "text/jinja/syntax.h"

namespace caravan::jinja {

/// After a failure `line` is the line at fault.
Body parse(std::string_view source, uint32_t& line);

}  // namespace caravan::jinja
