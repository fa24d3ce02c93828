#pragma once

#include <string>
#include <string_view>

#include "base/function_ref.h"

namespace caravan {

/// Rewrites a pattern in Oniguruma's syntax to mean the same to PCRE2. They differ in `\s`, `\w`,
/// `\h`, `\uXXXX`, script names, and classes that nest or intersect. `compiles` tells what this
/// version of PCRE2 knows. Failures begin with `name`; most mistakes are left for PCRE2 to find.
std::string to_pcre2_dialect(std::string_view pattern, const std::string& name,
                             FunctionRef<bool(const std::string&)> compiles);

}  // namespace caravan
