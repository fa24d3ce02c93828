#pragma once

#include <ctime>
#include <string>

#include "text/jinja/render.h"

namespace caravan::jinja {

/// The time at which the oracles render: Friday 7 March 2025, 14:05:09.
inline std::tm oracle_time() {
  return {.tm_sec = 9,
          .tm_min = 5,
          .tm_hour = 14,
          .tm_mday = 7,
          .tm_mon = 2,
          .tm_year = 125,
          .tm_wday = 5,
          .tm_yday = 65};
}

inline MarkedText render_for_test(std::string_view source, const Dict& variables = {}) {
  return render(source, "test.jinja", variables, oracle_time());
}

/// The text with «» around each literal range.
inline std::string with_marks_shown(MarkedText marked) {
  for (auto range = marked.literal.rbegin(); range != marked.literal.rend(); ++range) {
    marked.text.insert(range->end, "»").insert(range->begin, "«");
  }
  return marked.text;
}

}  // namespace caravan::jinja
