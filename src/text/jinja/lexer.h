#pragma once

#include <string>
#include <string_view>

#include "text/jinja/budget.h"

namespace caravan::jinja {

struct Token {
  enum class Type : uint8_t {
    verbatim,  ///< Text outside tags.
    print_begin,
    print_end,
    statement_begin,
    statement_end,
    name,
    string,
    integer,
    real,
    symbol,
    end,
  };

  Type type;
  uint32_t line;
  std::string text;  ///< A string's is its value.
};

/// Cuts a template into tokens, the last of them `end`, as Jinja does with `trim_blocks` and
/// `lstrip_blocks`. `line` follows the progress, so after a failure it is the line at fault.
MeteredVector<Token> tokenize(std::string_view source, uint32_t& line);

}  // namespace caravan::jinja
