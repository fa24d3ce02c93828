#pragma once

#include "base/json.h"
#include "text/jinja/value.h"

namespace caravan::jinja {

/// Every string and key of the result has the given author.
Value from_json(const Json& json, Author author);

/// The filter `tojson` as transformers defines it: Python's `json.dumps`, with the arguments
/// `ensure_ascii` (false unless given), `indent`, `separators` and `sort_keys`.
Value to_json(const Value& value, const Arguments& arguments);

}  // namespace caravan::jinja
