#pragma once

#include <initializer_list>

#include "text/jinja/syntax.h"
#include "text/jinja/token_stream.h"

namespace caravan::jinja {

/// Counts one level in `depth` while it lives, failing past `max_syntax_nesting`.
class SyntaxLevel {
 public:
  explicit SyntaxLevel(uint32_t& depth);
  SyntaxLevel(const SyntaxLevel&) = delete;
  ~SyntaxLevel() { --depth_; }

 private:
  uint32_t& depth_;
};

class ExpressionParser {
 public:
  /// Whether `a if b` may appear outside brackets; in `for` and `if` it may not.
  enum class Conditionals : uint8_t { allowed, excluded };

  explicit ExpressionParser(TokenStream& tokens) : tokens_(tokens) {}

  Expression expression();
  /// One expression, or several with commas.
  Expression tuple(Conditionals conditionals = Conditionals::allowed);
  /// What `set`, `for` and `with` assign to.
  Expression target();
  /// Any number of `| filter` applied to a block's text; `filter` starts without the bar.
  Expression block_filters(bool starts_without_bar);
  Value name();

 private:
  using Type = Expression::Type;
  using Operands = MeteredVector<Expression>;
  using Rule = Expression (ExpressionParser::*)();

  Expression node(Type type, Operands operands, Value value = {}) const;
  Expression comma_separated(Rule element);
  Operands bracketed(std::string_view closing, FunctionRef<void(Operands&)> add_element);
  std::optional<Operator> accept_operator(std::initializer_list<Operator> choices);
  Expression left_to_right(Rule operand, std::initializer_list<Operator> choices);
  Expression chain(Rule operand, std::string_view word, Type type);

  // From the loosest binding to the tightest.
  Expression disjunction();
  Expression conjunction();
  Expression negation();
  Expression comparison();
  Expression sum();
  Expression concatenation();
  Expression product();
  Expression power();
  Expression filtered();
  Expression signed_operand();
  Expression primary();

  Expression literal();
  Expression single_target();
  Expression with_postfixes(Expression subject);
  Expression subscript(Expression owner);
  Expression called(Type type, Expression subject, Value callee_name = {});
  void add_argument(Operands& arguments);
  Expression filter(Expression subject);
  Expression test(Expression subject);

  TokenStream& tokens_;
  uint32_t depth_ = 0;
};

}  // namespace caravan::jinja
