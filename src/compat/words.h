#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace caravan::compat {

/// The parts between any of the `separators`, without empty ones.
std::vector<std::string> split(std::string_view text, std::string_view separators);
/// Whether `word` is one of a list with commas between.
bool is_among(std::string_view word, std::string_view list);
/// Nothing unless all of the text is a finite number.
std::optional<double> number_in(std::string_view text);

}  // namespace caravan::compat
