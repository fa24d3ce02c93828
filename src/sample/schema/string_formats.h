#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace caravan::grammar {

/// A regular expression for the usual values of a JSON Schema `format`: all that it matches are
/// valid. Nothing for a format that is not known.
std::optional<std::string> format_pattern(std::string_view format);

}  // namespace caravan::grammar
