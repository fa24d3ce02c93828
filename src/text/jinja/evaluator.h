#pragma once

#include "text/jinja/globals.h"
#include "text/jinja/scope.h"
#include "text/jinja/syntax.h"

namespace caravan::jinja {

/// Gives expressions their values.
class Evaluator {
 public:
  /// Keeps `line` at the expression last begun, so after a failure it is near the fault.
  Evaluator(const Dict& variables, const std::tm& local_time, uint32_t& line)
      : variables_(variables), globals_(local_time), line_(line) {}

  Value evaluate(const Expression& expression, const Scope& scope);
  /// Those of a call, a filter or a test.
  Arguments arguments_of(const Expression& call, const Scope& scope);
  void assign(const Expression& target, Value value, Scope& scope);

 private:
  Value look_up(std::string_view name, const Scope& scope) const;
  Values evaluate_operands(const Expression& expression, const Scope& scope);
  Value build_dict(const Expression& expression, const Scope& scope);
  Value take_slice(const Expression& expression, const Scope& scope);
  Value apply(const Expression& expression, const Scope& scope);
  Value combine(const Expression& expression, const Scope& scope);
  Value first_that_is(bool truth, const Expression& expression, const Scope& scope);
  Value concatenate(const Expression& expression, const Scope& scope);
  Value compare(const Expression& expression, const Scope& scope);

  const Dict& variables_;
  Globals globals_;
  uint32_t& line_;
};

}  // namespace caravan::jinja
