#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "base/units.h"

namespace caravan {

/// What a flag or a field was given, to be read as one type or another. Typed text arrives as a
/// JSON string. A value that does not fit fails as `ErrorKind::usage`.
struct GivenSetting {
  std::string_view name;
  const Json& value;
  bool is_typed;

  GivenSetting part(const Json& inner) const { return {name, inner, is_typed}; }

  const std::string& text() const;
  /// For float, int32_t, uint32_t and uint64_t.
  template <class Number>
  Number number(Number least, Number most) const;
  TokenId token() const { return number<TokenId>(0, INT32_MAX); }
  bool truth() const;
  /// A JSON list, or text that is cut at any of `separators`.
  std::vector<Json> items(std::string_view separators) const;

  [[noreturn]] void refuse(std::string_view expected) const;
};

}  // namespace caravan
