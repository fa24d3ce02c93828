#pragma once

// Only the declarations: a file that looks inside a Json includes <nlohmann/json.hpp> itself.
#include <nlohmann/json_fwd.hpp>

#include <string>
#include <string_view>

#include "base/byte_source.h"

namespace caravan {

/// Keeps keys in their order, so finding one takes linear time: iterate over large objects.
using Json = nlohmann::ordered_json;

inline constexpr size_t max_json_depth = 64;

/// Parses in linear time. Errors name `source` and the place. A repeated key keeps its last value.
Json parse_json(std::string_view text, std::string_view source);
/// Parses a file, which may start with a byte-order mark or be in UTF-16.
Json read_json(const ByteSource& file, Bytes limit);
/// One line of JSON, with U+FFFD for bytes that are not UTF-8.
std::string to_json_text(const Json& value);

}  // namespace caravan
