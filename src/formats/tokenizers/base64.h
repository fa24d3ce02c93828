#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace caravan {

/// Nothing if `text` has a character outside the standard alphabet.
std::optional<std::string> decode_base64(std::string_view text);

}  // namespace caravan
