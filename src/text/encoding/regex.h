#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "base/function_ref.h"
#include "base/units.h"

namespace caravan {

inline constexpr Bytes max_regex_size = kibibytes(16);

/// A compiled pattern. Cheap to copy, and any number of threads may use one.
class Regex {
 public:
  /// `pattern` is in Oniguruma's syntax, as in tokenizer.json. Failures name `source`.
  Regex(std::string_view pattern, const std::string& source);
  /// Matches exactly `text`.
  static Regex literal(std::string_view text, const std::string& source);

  /// Reports matches from left to right, empty ones too. Bytes that are not UTF-8 match nothing.
  /// Fails if the pattern backtracks out of all proportion to the text.
  void for_each_match(std::string_view text,
                      FunctionRef<void(size_t begin, size_t end)> visit) const;

 private:
  struct Compiled;
  class Search;

  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace caravan
