#pragma once

#include "base/function_ref.h"
#include "base/json.h"

namespace caravan {

/// In the member that is being read and outside the visited object, together.
inline constexpr size_t max_held_json_values = 1 << 16;

using JsonMemberVisitor = FunctionRef<void(const std::string& name, const Json& value)>;

/// Visits the members of the root object, or with a `key` those of the object that it has there,
/// and holds only one at a time: a whole document takes ten times the memory of its text. A
/// repeated name is visited again, and without such an object nothing is. Fails as `parse_json`
/// does, and beyond `max_held_json_values`.
void for_each_json_member(std::string_view text, std::string_view source, std::string_view key,
                          JsonMemberVisitor visit);

}  // namespace caravan
