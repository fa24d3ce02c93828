#pragma once

#include <ctime>

#include "text/jinja/syntax.h"

namespace caravan::jinja {

/// Runs a parsed template. After a failure `line` is the line at fault.
Text interpret(const Body& body, const Dict& variables, const std::tm& local_time, uint32_t& line);

}  // namespace caravan::jinja
