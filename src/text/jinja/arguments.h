#pragma once

#include <array>
#include <span>

#include "text/jinja/value.h"

namespace caravan::jinja {

struct Parameter {
  std::string_view name;
  std::optional<Value> fallback = std::nullopt;  ///< Without one the parameter is required.
};

/// What a call was given.
struct Arguments {
  Values positional;
  Dict keywords;

  /// One value for each parameter, matched as Python does:
  /// `const auto [width, fill] = arguments.bind({{"width"}, {"fill", " "}});`
  template <size_t count>
  std::array<Value, count> bind(const Parameter (&parameters)[count]) const {
    std::array<Value, count> values;
    bind_into(parameters, values);
    return values;
  }
  Value only(const Parameter& parameter) const;
  void expect_none() const { bind_into({}, {}); }

  /// The same without the first `count` positional ones.
  Arguments after(size_t count) const;
  /// The greatest among the values.
  uint32_t nesting() const;

 private:
  void bind_into(std::span<const Parameter> parameters, std::span<Value> values) const;
};

}  // namespace caravan::jinja
