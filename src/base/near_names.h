#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace caravan {

/// The name that `typed` is most likely a slip or a short form of, if any is near. Letter case and
/// leading dashes do not count, and `_` equals `-`. Of two that are equally near, the first.
std::optional<std::string_view> nearest_name(std::string_view typed,
                                             std::span<const std::string_view> names);

/// " Did you mean NAME?", or nothing.
std::string did_you_mean(std::string_view typed, std::span<const std::string_view> names);

}  // namespace caravan
