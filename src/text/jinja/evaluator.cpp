#include "text/jinja/evaluator.h"

#include <algorithm>

#include "base/utf8.h"
#include "text/jinja/access.h"
#include "text/jinja/repr.h"

namespace caravan::jinja {
namespace {

void add_keyword(Arguments& arguments, const Value& name, const Value& value) {
  if (arguments.keywords.find_name(name.view()) != nullptr) {
    fail("a call repeats the argument '{}'", printable(name.view()));
  }
  arguments.keywords.set(name, value);
}

Value unary_plus(const Value& number) { return number.is(Kind::real) ? number : number.integer(); }

}  // namespace

Value Evaluator::evaluate(const Expression& expression, const Scope& scope) {
  using Type = Expression::Type;
  const Descent descent;
  line_ = expression.line;
  const auto operand = [&](size_t index) { return evaluate(expression.operands[index], scope); };
  switch (expression.type) {
    case Type::constant: return expression.value;
    case Type::variable: return look_up(expression.value.view(), scope);
    case Type::list: return evaluate_operands(expression, scope);
    case Type::tuple: return {evaluate_operands(expression, scope), Kind::tuple};
    case Type::dict: return build_dict(expression, scope);
    case Type::attribute: return get_attribute(operand(0), expression.value.view());
    case Type::slice: return take_slice(expression, scope);
    case Type::call:
    case Type::builtin: return apply(expression, scope);
    case Type::keyword:
    case Type::spread:
    case Type::spread_keywords:
    case Type::comparand: return operand(0);
    case Type::plus: return unary_plus(operand(0));
    case Type::minus: return negate(operand(0));
    case Type::logical_not: return !operand(0).truthy();
    case Type::logical_and: return first_that_is(false, expression, scope);
    case Type::logical_or: return first_that_is(true, expression, scope);
    case Type::item:
    case Type::arithmetic: return combine(expression, scope);
    case Type::concatenation: return concatenate(expression, scope);
    case Type::comparison: return compare(expression, scope);
    case Type::conditional: return operand(operand(0).truthy() ? 1 : 2);
  }
  return {};
}

Arguments Evaluator::arguments_of(const Expression& call, const Scope& scope) {
  Arguments arguments;
  for (const Expression& argument : std::span(call.operands).subspan(1)) {
    Value value = evaluate(argument, scope);
    if (argument.type == Expression::Type::keyword) {
      add_keyword(arguments, argument.value, value);
    } else if (argument.type == Expression::Type::spread_keywords) {
      for (const Dict::Entry& entry : value.dict()) add_keyword(arguments, entry.key, entry.value);
    } else if (argument.type == Expression::Type::spread) {
      for (Value& item : collect(value)) arguments.positional.push_back(std::move(item));
    } else {
      arguments.positional.push_back(std::move(value));
    }
  }
  return arguments;
}

void Evaluator::assign(const Expression& target, Value value, Scope& scope) {
  if (target.type == Expression::Type::variable) {
    scope.set(target.value.view(), std::move(value));
  } else if (target.type == Expression::Type::tuple) {
    const Values items = unpack(value, target.operands.size());
    for (size_t i = 0; i < items.size(); ++i) assign(target.operands[i], items[i], scope);
  } else {
    const Value owner = evaluate(target.operands[0], scope);
    auto* place = owner.is(Kind::object) ? dynamic_cast<Namespace*>(&owner.object()) : nullptr;
    if (place == nullptr) owner.reject("a namespace to assign to");
    place->set(target.value, std::move(value));
  }
}

Value Evaluator::look_up(std::string_view name, const Scope& scope) const {
  const Value* value = scope.find(name);
  if (value == nullptr) value = variables_.find_name(name);
  if (value == nullptr) value = globals_.find(name);
  return value != nullptr ? *value
                          : Value::undefined(fmt::format("'{}' is undefined", printable(name)));
}

Values Evaluator::evaluate_operands(const Expression& expression, const Scope& scope) {
  Values values;
  values.reserve(expression.operands.size());
  for (const Expression& operand : expression.operands) values.push_back(evaluate(operand, scope));
  return values;
}

Value Evaluator::build_dict(const Expression& expression, const Scope& scope) {
  const Values values = evaluate_operands(expression, scope);
  Dict dict;
  for (size_t i = 0; i < values.size(); i += 2) dict.set(values[i], values[i + 1]);
  return dict;
}

Value Evaluator::take_slice(const Expression& expression, const Scope& scope) {
  const Values values = evaluate_operands(expression, scope);
  return get_slice(values[0], values[1], values[2], values[3]);
}

Value Evaluator::apply(const Expression& expression, const Scope& scope) {
  const Value subject = evaluate(expression.operands[0], scope);
  const Arguments arguments = arguments_of(expression, scope);
  line_ = expression.line;
  if (expression.type == Expression::Type::call) return call(subject, arguments);
  if (expression.builtin == nullptr) fail_unknown_builtin(expression.value.view());
  return expression.builtin->apply(subject, arguments);
}

Value Evaluator::combine(const Expression& expression, const Scope& scope) {
  const Value left = evaluate(expression.operands[0], scope);
  const Value right = evaluate(expression.operands[1], scope);
  line_ = expression.line;
  return expression.type == Expression::Type::item ? get_item(left, right)
                                                   : operate(expression.operation, left, right);
}

Value Evaluator::first_that_is(bool truth, const Expression& expression, const Scope& scope) {
  Value value;
  for (const Expression& operand : expression.operands) {
    value = evaluate(operand, scope);
    if (value.truthy() == truth) break;
  }
  return value;
}

Value Evaluator::concatenate(const Expression& expression, const Scope& scope) {
  const Values parts = evaluate_operands(expression, scope);
  const bool escapes =
      scope.autoescape && std::any_of(parts.begin(), parts.end(),
                                      [](const Value& part) { return part.is(Kind::markup); });
  Text text;
  for (const Value& part : parts) append_text(text, escapes ? to_markup(part) : part);
  return {std::move(text), escapes ? Kind::markup : Kind::string};
}

Value Evaluator::compare(const Expression& expression, const Scope& scope) {
  Value left = evaluate(expression.operands[0], scope);
  for (const Expression& comparand : std::span(expression.operands).subspan(1)) {
    Value right = evaluate(comparand.operands[0], scope);
    if (!operate(comparand.operation, left, right).truthy()) return false;
    left = std::move(right);
  }
  return true;
}

}  // namespace caravan::jinja
