#pragma once

#include "text/jinja/value.h"

namespace caravan::jinja {

/// `pattern % values`.
Value format_with_percent(const Value& pattern, const Value& values);
/// `pattern.format(...)`.
Value format_with_braces(const Value& pattern, const Arguments& arguments);

}  // namespace caravan::jinja
