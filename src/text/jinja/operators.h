#pragma once

#include "text/jinja/value.h"

namespace caravan::jinja {

enum class Operator : uint8_t {
  add,
  subtract,
  multiply,
  divide,
  floor_divide,
  modulo,
  power,
  equal,
  not_equal,
  less,
  less_or_equal,
  greater,
  greater_or_equal,
  in,
  not_in,
};

/// As a template writes it: "+", "not in".
std::string_view symbol_of(Operator operation);

/// Python's result, except that an integer beyond 64 bits fails.
Value operate(Operator operation, const Value& left, const Value& right);
Value negate(const Value& number);

}  // namespace caravan::jinja
