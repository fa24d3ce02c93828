// Jinja's tests: what may follow `is`.

#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/compare.h"
#include "text/jinja/operators.h"
#include "text/jinja/repr.h"

namespace caravan::jinja {
namespace {

template <Kind... kinds>
bool has_kind(const Value& value) {
  return (value.is(kinds) || ...);
}

template <Kind... kinds>
constexpr auto kind_test = without_arguments<has_kind<kinds...>>;

template <Operator operation>
Value comparison_test(const Value& value, const Arguments& arguments) {
  return operate(operation, value, arguments.only({operation == Operator::in ? "seq" : "other"}));
}

bool is_defined(const Value& value) { return !value.is(Kind::undefined); }
bool is_number(const Value& value) { return value.is_number(); }

template <bool truth>
bool is_exactly(const Value& value) {
  return value.same_as(truth);
}

// Jinja asks for a length and for items, which dicts and even Undefined have.
bool is_sequence(const Value& value) {
  return is_iterable(value) && !value.is(Kind::object) && !value.is_dict_view();
}

bool is_callable(const Value& value) {
  return value.is(Kind::undefined) || (value.is(Kind::object) && value.object().callable());
}

template <int remainder>
bool has_parity(const Value& value) {
  return equal(operate(Operator::modulo, value, 2), remainder);
}

Value is_divisible_by(const Value& value, const Arguments& arguments) {
  return equal(operate(Operator::modulo, value, arguments.only({"num"})), 0);
}

Value is_same_as(const Value& value, const Arguments& arguments) {
  return value.same_as(arguments.only({"other"}));
}

Value is_lower_case(const Value& value) { return call_method(to_text(value), "islower"); }
Value is_upper_case(const Value& value) { return call_method(to_text(value), "isupper"); }

template <const Builtin* (*find)(std::string_view)>
bool names_builtin(const Value& value) {
  if (!is_hashable(value)) value.reject("a name");
  return value.is_string() && find(value.view()) != nullptr;
}

}  // namespace

Builtins predicates() {
  static constexpr Builtin table[] = {
      {"!=", comparison_test<Operator::not_equal>},
      {"<", comparison_test<Operator::less>},
      {"<=", comparison_test<Operator::less_or_equal>},
      {"==", comparison_test<Operator::equal>},
      {">", comparison_test<Operator::greater>},
      {">=", comparison_test<Operator::greater_or_equal>},
      {"boolean", kind_test<Kind::boolean>},
      {"callable", without_arguments<is_callable>},
      {"defined", without_arguments<is_defined>},
      {"divisibleby", is_divisible_by},
      {"eq", comparison_test<Operator::equal>},
      {"equalto", comparison_test<Operator::equal>},
      {"escaped", kind_test<Kind::markup>},
      {"even", without_arguments<has_parity<0>>},
      {"false", without_arguments<is_exactly<false>>},
      {"filter", without_arguments<names_builtin<find_filter>>},
      {"float", kind_test<Kind::real>},
      {"ge", comparison_test<Operator::greater_or_equal>},
      {"greaterthan", comparison_test<Operator::greater>},
      {"gt", comparison_test<Operator::greater>},
      {"in", comparison_test<Operator::in>},
      {"integer", kind_test<Kind::integer, Kind::huge_integer>},
      {"iterable", without_arguments<is_iterable>},
      {"le", comparison_test<Operator::less_or_equal>},
      {"lessthan", comparison_test<Operator::less>},
      {"lower", without_arguments<is_lower_case>},
      {"lt", comparison_test<Operator::less>},
      {"mapping", kind_test<Kind::dict>},
      {"ne", comparison_test<Operator::not_equal>},
      {"none", kind_test<Kind::none>},
      {"number", without_arguments<is_number>},
      {"odd", without_arguments<has_parity<1>>},
      {"sameas", is_same_as},
      {"sequence", without_arguments<is_sequence>},
      {"string", kind_test<Kind::string, Kind::markup>},
      {"test", without_arguments<names_builtin<find_test>>},
      {"true", without_arguments<is_exactly<true>>},
      {"undefined", kind_test<Kind::undefined>},
      {"upper", without_arguments<is_upper_case>},
  };
  return table;
}

}  // namespace caravan::jinja
