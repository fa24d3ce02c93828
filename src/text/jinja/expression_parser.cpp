#include "text/jinja/expression_parser.h"

#include <algorithm>

#include "base/error.h"
#include "text/jinja/numbers.h"

namespace caravan::jinja {
namespace {

void require_syntax_nesting(uint32_t depth) {
  if (depth > max_syntax_nesting) {
    fail("the syntax nests deeper than the limit of {} levels", max_syntax_nesting);
  }
}

// An initializer list would copy each subtree.
template <class... Expressions>
MeteredVector<Expression> operands_of(Expressions... expressions) {
  MeteredVector<Expression> operands;
  operands.reserve(sizeof...(expressions));
  (operands.push_back(std::move(expressions)), ...);
  return operands;
}

std::optional<Value> named_constant(std::string_view name) {
  if (name == "true" || name == "True") return true;
  if (name == "false" || name == "False") return false;
  if (name == "none" || name == "None") return nullptr;
  return std::nullopt;
}

}  // namespace

SyntaxLevel::SyntaxLevel(uint32_t& depth) : depth_(depth) { require_syntax_nesting(++depth_); }

Expression ExpressionParser::expression() {
  const SyntaxLevel level(depth_);
  Expression result = disjunction();
  while (tokens_.accept("if")) {
    Expression condition = disjunction();
    Expression otherwise =
        tokens_.accept("else")
            ? expression()
            : node(Type::constant, {}, Value::undefined("an inline 'if' has no 'else'"));
    result = node(Type::conditional,
                  operands_of(std::move(condition), std::move(result), std::move(otherwise)));
  }
  return result;
}

Expression ExpressionParser::tuple(Conditionals conditionals) {
  return comma_separated(conditionals == Conditionals::allowed ? &ExpressionParser::expression
                                                               : &ExpressionParser::disjunction);
}

Expression ExpressionParser::target() { return comma_separated(&ExpressionParser::single_target); }

Expression ExpressionParser::block_filters(bool starts_without_bar) {
  Expression result = node(Type::variable, {}, Text(block_text_variable));
  if (starts_without_bar) result = filter(std::move(result));
  while (tokens_.accept("|")) result = filter(std::move(result));
  return result;
}

Value ExpressionParser::name() { return Text(tokens_.expect(Token::Type::name, "a name").text); }

Expression ExpressionParser::node(Type type, Operands operands, Value value) const {
  Expression result{.type = type, .line = tokens_.peek().line, .value = std::move(value)};
  for (const Expression& operand : operands)
    result.height = std::max(result.height, operand.height + 1);
  require_syntax_nesting(result.height);
  result.operands = std::move(operands);
  return result;
}

Expression ExpressionParser::comma_separated(Rule element) {
  Expression first = (this->*element)();
  if (!tokens_.at(",")) return first;
  Operands elements = operands_of(std::move(first));
  while (tokens_.accept(",") && !tokens_.at(Token::Type::print_end) &&
         !tokens_.at(Token::Type::statement_end) && !tokens_.at(")")) {
    elements.push_back((this->*element)());
  }
  return node(Type::tuple, std::move(elements));
}

ExpressionParser::Operands ExpressionParser::bracketed(std::string_view closing,
                                                       FunctionRef<void(Operands&)> add_element) {
  Operands elements;
  while (!tokens_.at(closing)) {
    add_element(elements);
    if (!tokens_.accept(",")) break;
  }
  tokens_.expect(closing);
  return elements;
}

std::optional<Operator> ExpressionParser::accept_operator(std::initializer_list<Operator> choices) {
  for (const Operator choice : choices) {
    if (choice == Operator::not_in && tokens_.at("not") && tokens_.at("in", 1)) {
      tokens_.take();
      tokens_.take();
      return choice;
    }
    if (tokens_.accept(symbol_of(choice))) return choice;
  }
  return std::nullopt;
}

Expression ExpressionParser::left_to_right(Rule operand, std::initializer_list<Operator> choices) {
  Expression result = (this->*operand)();
  while (const std::optional<Operator> operation = accept_operator(choices)) {
    result = node(Type::arithmetic, operands_of(std::move(result), (this->*operand)()));
    result.operation = *operation;
  }
  return result;
}

Expression ExpressionParser::chain(Rule operand, std::string_view word, Type type) {
  Expression first = (this->*operand)();
  if (!tokens_.at(word)) return first;
  Operands operands = operands_of(std::move(first));
  while (tokens_.accept(word)) operands.push_back((this->*operand)());
  return node(type, std::move(operands));
}

Expression ExpressionParser::disjunction() {
  return chain(&ExpressionParser::conjunction, "or", Type::logical_or);
}

Expression ExpressionParser::conjunction() {
  return chain(&ExpressionParser::negation, "and", Type::logical_and);
}

Expression ExpressionParser::negation() {
  if (!tokens_.accept("not")) return comparison();
  const SyntaxLevel level(depth_);
  return node(Type::logical_not, operands_of(negation()));
}

Expression ExpressionParser::comparison() {
  using enum Operator;
  Operands operands = operands_of(sum());
  while (const std::optional<Operator> operation = accept_operator(
             {equal, not_equal, less, less_or_equal, greater, greater_or_equal, in, not_in})) {
    operands.push_back(node(Type::comparand, operands_of(sum())));
    operands.back().operation = *operation;
  }
  return operands.size() == 1 ? std::move(operands[0])
                              : node(Type::comparison, std::move(operands));
}

Expression ExpressionParser::sum() {
  return left_to_right(&ExpressionParser::concatenation, {Operator::add, Operator::subtract});
}

Expression ExpressionParser::concatenation() {
  return chain(&ExpressionParser::product, "~", Type::concatenation);
}

Expression ExpressionParser::product() {
  return left_to_right(&ExpressionParser::power, {Operator::multiply, Operator::divide,
                                                  Operator::floor_divide, Operator::modulo});
}

Expression ExpressionParser::power() {
  return left_to_right(&ExpressionParser::filtered, {Operator::power});
}

Expression ExpressionParser::filtered() {
  Expression result = signed_operand();
  while (true) {
    if (tokens_.accept("|")) {
      result = filter(std::move(result));
    } else if (tokens_.accept("is")) {
      result = test(std::move(result));
    } else if (tokens_.at("(")) {
      result = called(Type::call, std::move(result));
    } else {
      return result;
    }
  }
}

Expression ExpressionParser::signed_operand() {
  const bool negative = tokens_.accept("-");
  if (!negative && !tokens_.accept("+")) return with_postfixes(primary());
  const SyntaxLevel level(depth_);
  return node(negative ? Type::minus : Type::plus, operands_of(signed_operand()));
}

Expression ExpressionParser::primary() {
  if (tokens_.accept("(")) {
    Expression inner = tokens_.at(")") ? node(Type::tuple, {}) : tuple();
    tokens_.expect(")");
    return inner;
  }
  if (tokens_.accept("[")) {
    return node(Type::list,
                bracketed("]", [&](Operands& items) { items.push_back(expression()); }));
  }
  if (tokens_.accept("{")) {
    return node(Type::dict, bracketed("}", [&](Operands& items) {
                  items.push_back(expression());
                  tokens_.expect(":");
                  items.push_back(expression());
                }));
  }
  if (!tokens_.at(Token::Type::name)) return literal();
  Value word = name();
  std::optional<Value> constant = named_constant(word.view());
  return constant ? node(Type::constant, {}, std::move(*constant))
                  : node(Type::variable, {}, std::move(word));
}

Expression ExpressionParser::literal() {
  if (tokens_.at(Token::Type::string)) {
    Text text;
    while (tokens_.at(Token::Type::string)) text += tokens_.take().text;
    return node(Type::constant, {}, std::move(text));
  }
  const std::string& digits = tokens_.peek().text;
  std::optional<Value> number;
  if (tokens_.at(Token::Type::integer)) number = parse_integer(digits, 0);
  if (tokens_.at(Token::Type::real)) number = parse_real(digits);
  if (!number) tokens_.reject("an expression");
  tokens_.take();
  return node(Type::constant, {}, std::move(*number));
}

Expression ExpressionParser::single_target() {
  const SyntaxLevel level(depth_);
  if (tokens_.accept("(")) {
    Expression inner = target();
    tokens_.expect(")");
    return inner;
  }
  if (named_constant(tokens_.peek().text)) tokens_.reject("a variable");
  Expression variable = node(Type::variable, {}, name());
  if (!tokens_.accept(".")) return variable;
  return node(Type::attribute, operands_of(std::move(variable)), name());
}

Expression ExpressionParser::with_postfixes(Expression subject) {
  while (true) {
    if (tokens_.accept("[")) {
      subject = subscript(std::move(subject));
    } else if (tokens_.at("(")) {
      subject = called(Type::call, std::move(subject));
    } else if (!tokens_.accept(".")) {
      return subject;
    } else if (tokens_.at(Token::Type::integer)) {
      subject = node(Type::item, operands_of(std::move(subject), literal()));
    } else {
      subject = node(Type::attribute, operands_of(std::move(subject)), name());
    }
  }
}

Expression ExpressionParser::subscript(Expression owner) {
  const SyntaxLevel level(depth_);
  const auto bound = [&] {
    return tokens_.at(":") || tokens_.at("]") ? node(Type::constant, {}, nullptr) : expression();
  };
  Operands operands = operands_of(std::move(owner), bound());
  const bool is_slice = tokens_.accept(":");
  if (is_slice) {
    operands.push_back(bound());
    operands.push_back(tokens_.accept(":") ? bound() : node(Type::constant, {}, nullptr));
  } else if (tokens_.at(",")) {
    Operands keys = operands_of(std::move(operands[1]));
    while (tokens_.accept(",")) keys.push_back(expression());
    operands[1] = node(Type::tuple, std::move(keys));
  }
  tokens_.expect("]");
  return node(is_slice ? Type::slice : Type::item, std::move(operands));
}

Expression ExpressionParser::called(Type type, Expression subject, Value callee_name) {
  Operands operands;
  if (tokens_.accept("("))
    operands = bracketed(")", [&](Operands& so_far) { add_argument(so_far); });
  operands.insert(operands.begin(), std::move(subject));
  return node(type, std::move(operands), std::move(callee_name));
}

void ExpressionParser::add_argument(Operands& arguments) {
  if (tokens_.accept("*")) {
    arguments.push_back(node(Type::spread, operands_of(expression())));
  } else if (tokens_.accept("**")) {
    arguments.push_back(node(Type::spread_keywords, operands_of(expression())));
  } else if (tokens_.at(Token::Type::name) && tokens_.at("=", 1)) {
    Value keyword = name();
    tokens_.take();
    arguments.push_back(node(Type::keyword, operands_of(expression()), std::move(keyword)));
  } else if (!arguments.empty() && arguments.back().type == Type::keyword) {
    tokens_.reject("an argument with a name");
  } else {
    arguments.push_back(expression());
  }
}

Expression ExpressionParser::filter(Expression subject) {
  Expression result = called(Type::builtin, std::move(subject), name());
  result.builtin = find_filter(result.value.view());
  return result;
}

Expression ExpressionParser::test(Expression subject) {
  const bool negated = tokens_.accept("not");
  Value test_name = name();
  // One argument needs no parentheses: `n is divisibleby 3`.
  const bool bare_argument = tokens_.at(Token::Type::string) || tokens_.at(Token::Type::integer) ||
                             tokens_.at(Token::Type::real) || tokens_.at("[") || tokens_.at("{") ||
                             (tokens_.at(Token::Type::name) && !tokens_.at("else") &&
                              !tokens_.at("or") && !tokens_.at("and"));
  Expression result =
      bare_argument
          ? node(Type::builtin, operands_of(std::move(subject), with_postfixes(primary())),
                 std::move(test_name))
          : called(Type::builtin, std::move(subject), std::move(test_name));
  result.builtin = find_test(result.value.view());
  if (!negated) return result;
  return node(Type::logical_not, operands_of(std::move(result)));
}

}  // namespace caravan::jinja
