#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/split.h"

namespace caravan::compat {

/// Whether `word` is one of a list with commas between.
bool is_among(std::string_view word, std::string_view list);
/// Nothing unless all of the text is a finite number.
std::optional<double> number_in(std::string_view text);

}  // namespace caravan::compat
