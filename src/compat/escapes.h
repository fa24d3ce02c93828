#pragma once

#include <string>
#include <string_view>

namespace caravan {

/// Expands \n, \r, \t, \', \", \\ and \xHH. Any other backslash stays as it is.
std::string expand_escapes(std::string_view text);

}  // namespace caravan
