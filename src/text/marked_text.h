#pragma once

#include <string>
#include <vector>

#include "base/units.h"

namespace caravan {

/// A prompt that remembers which of its bytes a user wrote.
struct MarkedText {
  std::string text;
  /// Sorted, disjoint byte ranges. No special token is recognised where it would overlap one.
  std::vector<Range> literal;
};

}  // namespace caravan
