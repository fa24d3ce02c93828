#include "text/jinja/parser.h"

#include <algorithm>

#include "base/error.h"
#include "base/utf8.h"
#include "text/jinja/expression_parser.h"

namespace caravan::jinja {
namespace {

class StatementParser {
 public:
  StatementParser(std::string_view source, uint32_t& line)
      : line_(line), tokens_(tokenize(source, line), line), expressions_(tokens_) {}

  Body run() { return statements_until({}); }

 private:
  using Type = Token::Type;
  using Words = std::initializer_list<std::string_view>;
  using Conditionals = ExpressionParser::Conditionals;

  /// What the statements around the one being read allow.
  struct Context {
    bool in_loop = false;
    bool in_branch = false;
  };

  /// Stops at the first of `endings` that starts a tag, the last of which must come.
  Body statements_until(Words endings) {
    const SyntaxLevel level(depth_);
    Body body;
    while (!tokens_.at(Type::end)) {
      const Token& token = tokens_.take();
      if (token.type == Type::verbatim) {
        body.push_back({Verbatim{Text(token.text)}});
      } else if (token.type == Type::print_begin) {
        body.push_back({Print{checked(expressions_.tuple())}});
        tokens_.expect(Type::print_end, "'}}'");
      } else if (std::any_of(endings.begin(), endings.end(),
                             [&](auto word) { return tokens_.at(word); })) {
        return body;
      } else {
        body.push_back(statement(endings));
        tokens_.expect(Type::statement_end, "'%}'");
      }
    }
    if (endings.size() != 0) tokens_.reject(fmt::format("'{}'", endings.end()[-1]));
    return body;
  }

  Body body_until(Words endings, Context inner) {
    tokens_.accept(":");
    tokens_.expect(Type::statement_end, "'%}'");
    const Context outer = std::exchange(context_, inner);
    Body body = statements_until(endings);
    context_ = outer;
    return body;
  }

  Body closed_body(std::string_view ending, bool in_loop) {
    Body body = body_until({ending}, {in_loop});
    tokens_.take();
    return body;
  }

  /// Jinja refuses an unknown filter or test at once, unless a condition may guard it.
  void check_builtins(const Expression& expression) {
    if (context_.in_branch || expression.type == Expression::Type::conditional) return;
    if (expression.type == Expression::Type::builtin && expression.builtin == nullptr) {
      line_ = expression.line;
      fail_unknown_builtin(expression.value.view());
    }
    for (const Expression& operand : expression.operands) check_builtins(operand);
  }

  Expression checked(Expression expression) {
    check_builtins(expression);
    return expression;
  }

  Statement statement(Words endings) {
    if (tokens_.accept("if")) return {if_statement()};
    if (tokens_.accept("for")) return {for_statement()};
    if (tokens_.accept("set")) return set_statement();
    if (tokens_.accept("macro")) return {macro_statement()};
    if (tokens_.accept("call")) return {call_statement()};
    if (tokens_.accept("filter")) return {capture(std::nullopt, "endfilter")};
    if (tokens_.accept("with")) return {with_statement()};
    if (tokens_.accept("generation")) return {With{{}, closed_body("endgeneration", false)}};
    if (tokens_.accept("autoescape")) return {autoescape_statement()};
    if (tokens_.accept("block")) return {block_statement()};
    if (tokens_.accept("print")) return {Print{checked(expressions_.expression())}};
    if (context_.in_loop && tokens_.accept("break")) return {Flow::leave_loop};
    if (context_.in_loop && tokens_.accept("continue")) return {Flow::next_item};
    reject_statement(endings);
  }

  [[noreturn]] void reject_statement(Words endings) const {
    if (tokens_.at("break") || tokens_.at("continue"))
      fail("'{}' is outside a loop", tokens_.peek().text);
    for (const char* word : {"include", "import", "from", "extends"}) {
      if (tokens_.at(word))
        fail("'{}' needs other templates, but a chat template stands alone", word);
    }
    tokens_.reject(endings.size() == 0 ? "a statement"
                                       : fmt::format("a statement or '{}'", endings.end()[-1]));
  }

  If if_statement() {
    const Context inner{context_.in_loop, true};
    If result;
    do {
      Expression condition = expressions_.tuple(Conditionals::excluded);
      result.branches.push_back(
          {std::move(condition), body_until({"elif", "else", "endif"}, inner)});
    } while (tokens_.accept("elif"));
    if (tokens_.accept("else")) result.otherwise = body_until({"endif"}, inner);
    tokens_.take();
    return result;
  }

  For for_statement() {
    For loop{expressions_.target()};
    tokens_.expect("in");
    loop.items = checked(expressions_.tuple(Conditionals::excluded));
    if (tokens_.accept("if")) loop.condition = checked(expressions_.expression());
    loop.recursive = tokens_.accept("recursive");
    loop.body = body_until({"else", "endfor"}, {true});
    if (tokens_.accept("else"))
      loop.otherwise = body_until({"endfor"}, {context_.in_loop && !loop.recursive});
    tokens_.take();
    return loop;
  }

  Statement set_statement() {
    Expression target = expressions_.target();
    if (!tokens_.accept("=")) return {capture(std::move(target), "endset")};
    return {Set{std::move(target), checked(expressions_.tuple())}};
  }

  Capture capture(std::optional<Expression> target, std::string_view ending) {
    Expression filters = checked(expressions_.block_filters(!target));
    return {std::move(target), std::move(filters), closed_body(ending, context_.in_loop)};
  }

  With with_statement() {
    With result;
    while (!tokens_.at(Type::statement_end)) {
      if (!result.bindings.empty()) tokens_.expect(",");
      Expression target = expressions_.target();
      tokens_.expect("=");
      result.bindings.push_back({std::move(target), checked(expressions_.expression())});
    }
    result.body = closed_body("endwith", context_.in_loop);
    return result;
  }

  Autoescape autoescape_statement() {
    return {checked(expressions_.expression()), closed_body("endautoescape", context_.in_loop)};
  }

  Block block_statement() {
    const Value name = expressions_.name();
    Block block{tokens_.accept("scoped"), closed_body("endblock", false)};
    tokens_.accept(name.view());
    return block;
  }

  Macro macro_statement() {
    Macro macro{expressions_.name()};
    read_parameters(macro);
    read_macro_body(macro, "endmacro");
    return macro;
  }

  CallBlock call_statement() {
    CallBlock block{{"caller"}};
    if (tokens_.at("(")) read_parameters(block.caller);
    block.call = checked(expressions_.expression());
    if (block.call.type != Expression::Type::call) fail("'call' must be followed by a call");
    read_macro_body(block.caller, "endcall");
    return block;
  }

  void read_parameters(Macro& macro) {
    tokens_.expect("(");
    while (!tokens_.accept(")")) {
      if (!macro.parameters.empty()) tokens_.expect(",");
      Macro::Parameter parameter{expressions_.name()};
      if (tokens_.accept("=")) {
        parameter.fallback = checked(expressions_.expression());
      } else if (!macro.parameters.empty() && macro.parameters.back().fallback) {
        fail("the parameter '{}' needs a default, as the one before it has",
             printable(parameter.name.view()));
      }
      macro.parameters.push_back(std::move(parameter));
    }
  }

  void read_macro_body(Macro& macro, std::string_view ending) {
    const size_t start = tokens_.position();
    macro.body = closed_body(ending, false);
    const auto takes = [&](std::string_view special) {
      return tokens_.mentioned_since(start, special) &&
             std::none_of(macro.parameters.begin(), macro.parameters.end(),
                          [&](const Macro::Parameter& own) { return own.name.view() == special; });
    };
    macro.takes_varargs = takes("varargs");
    macro.takes_kwargs = takes("kwargs");
    macro.takes_caller = takes("caller");
  }

  uint32_t& line_;
  TokenStream tokens_;
  ExpressionParser expressions_;
  Context context_;
  uint32_t depth_ = 0;
};

}  // namespace

Body parse(std::string_view source, uint32_t& line) { return StatementParser(source, line).run(); }

}  // namespace caravan::jinja
