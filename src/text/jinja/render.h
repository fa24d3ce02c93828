#pragma once

// Jinja as transformers sets it up for chat templates: the immutable sandbox with `trim_blocks`,
// `lstrip_blocks`, loop controls, `tojson`, `raise_exception`, `strftime_now` and `generation`.

#include <ctime>

#include "text/jinja/value.h"

namespace caravan::jinja {

/// Renders within the limits of budget.h, marking as literal the bytes whose author is the
/// request. A failure gives `name` and the line, or else the template's own message.
MarkedText render(std::string_view source, std::string_view name, const Dict& variables,
                  const std::tm& local_time);

}  // namespace caravan::jinja
