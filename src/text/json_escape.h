#pragma once

#include <string>
#include <string_view>

namespace caravan {

/// Whether a JSON string cannot hold the character as it is.
constexpr bool needs_json_escape(char32_t code) {
  return code < ' ' || code == '"' || code == '\\';
}

/// The shortest escape: `\n`, `\u00e9`, or a surrogate pair.
std::string json_escape(char32_t code);

/// What stands between a JSON string's quotes. The text may be cut inside a character.
std::string escaped_for_json(std::string_view text);

}  // namespace caravan
