#pragma once

// A parsed template.

#include <optional>
#include <variant>

#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"

namespace caravan::jinja {

/// The variable through which a block's text reaches its filters. No template can spell it.
inline constexpr std::string_view block_text_variable = "<block>";

struct Expression {
  /// The comments list the operands.
  enum class Type : uint8_t {
    constant,
    variable,
    list,
    tuple,
    dict,       ///< key, value, key, value…
    attribute,  ///< owner
    item,       ///< owner, key
    slice,      ///< owner, start, stop, step
    call,       ///< callee, arguments…
    builtin,    ///< subject, arguments…: a filter or a test
    keyword,    ///< value: the argument `name=value`
    spread,     ///< value: the arguments `*value`
    spread_keywords,
    plus,
    minus,
    logical_not,
    logical_and,
    logical_or,
    arithmetic,
    concatenation,
    comparison,   ///< first, comparands…: `a < b <= c`
    comparand,    ///< value: `< value`
    conditional,  ///< condition, then, otherwise
  };

  Type type = Type::constant;
  Operator operation = Operator::add;
  uint32_t line = 0;
  uint32_t height = 0;
  Value value;                       ///< A constant, or the name of whatever has one.
  const Builtin* builtin = nullptr;  ///< Null if the name is unknown.
  MeteredVector<Expression> operands;
};

struct Statement;
using Body = MeteredVector<Statement>;

struct Verbatim {
  Text text;
};

struct Print {
  Expression value;
};

struct If {
  struct Branch {
    Expression condition;
    Body body;
  };

  MeteredVector<Branch> branches;
  Body otherwise;
};

/// A target is a variable, an attribute of a namespace, or a tuple of targets.
struct For {
  Expression target;
  Expression items;
  std::optional<Expression> condition;
  bool recursive = false;
  Body body;
  Body otherwise;
};

/// How a body ends; as a statement, `break` or `continue`.
enum class Flow : uint8_t { onward, next_item, leave_loop };

struct Set {
  Expression target;
  Expression value;
};

/// `{% set target | filters %}`, or without a target `{% filter filters %}`.
struct Capture {
  std::optional<Expression> target;
  Expression filters;
  Body body;
};

struct With {
  MeteredVector<Set> bindings;
  Body body;
};

struct Autoescape {
  Expression enabled;
  Body body;
};

struct Block {
  bool scoped = false;
  Body body;
};

struct Macro {
  struct Parameter {
    Value name;
    std::optional<Expression> fallback;
  };

  Value name;
  MeteredVector<Parameter> parameters;
  // A macro accepts each of these only if its body mentions it.
  bool takes_varargs = false;
  bool takes_kwargs = false;
  bool takes_caller = false;
  Body body;
};

struct CallBlock {
  Macro caller;
  Expression call;
};

struct Statement {
  std::variant<Verbatim, Print, If, For, Flow, Set, Capture, With, Autoescape, Block, Macro,
               CallBlock>
      form;
};

}  // namespace caravan::jinja
