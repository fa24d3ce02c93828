#include "text/jinja/interpreter.h"

#include <algorithm>

#include "base/utf8.h"
#include "text/jinja/access.h"
#include "text/jinja/evaluator.h"
#include "text/jinja/loop.h"
#include "text/jinja/repr.h"

namespace caravan::jinja {
namespace {

Value rendered_in(const Scope& scope, Text text) {
  return {std::move(text), scope.autoescape ? Kind::markup : Kind::string};
}

class Interpreter {
 public:
  Interpreter(const Dict& variables, const std::tm& local_time, uint32_t& line)
      : evaluator_(variables, local_time, line) {}

  Text run(const Body& body) {
    Text out;
    run_body(body, *root_, out);
    return out;
  }

 private:
  Flow run_body(const Body& body, Scope& scope, Text& out) {
    const Descent descent;
    for (const Statement& statement : body) {
      spend();
      const Flow flow =
          std::visit([&](const auto& form) { return execute(form, scope, out); }, statement.form);
      if (flow != Flow::onward) return flow;
    }
    return Flow::onward;
  }

  static Flow execute(Flow jump, Scope& /*scope*/, Text& /*out*/) { return jump; }

  static Flow execute(const Verbatim& verbatim, Scope& /*scope*/, Text& out) {
    out += verbatim.text;
    return Flow::onward;
  }

  Flow execute(const Print& print, Scope& scope, Text& out) {
    const Value value = evaluator_.evaluate(print.value, scope);
    append_text(out, scope.autoescape ? to_markup(value) : value);
    return Flow::onward;
  }

  Flow execute(const If& choice, Scope& scope, Text& out) {
    for (const If::Branch& branch : choice.branches) {
      if (evaluator_.evaluate(branch.condition, scope).truthy())
        return run_body(branch.body, scope, out);
    }
    return run_body(choice.otherwise, scope, out);
  }

  Flow execute(const For& loop, Scope& scope, Text& out) {
    return run_loop(loop, evaluator_.evaluate(loop.items, scope), 0, scope, out);
  }

  Flow execute(const Set& set, Scope& scope, Text& /*out*/) {
    evaluator_.assign(set.target, evaluator_.evaluate(set.value, scope), scope);
    return Flow::onward;
  }

  Flow execute(const Capture& capture, Scope& scope, Text& out) {
    const std::shared_ptr<Scope> inner = scope.child();
    Text text;
    const Flow flow = run_body(capture.body, *inner, text);
    if (flow != Flow::onward) return flow;
    inner->set(block_text_variable, rendered_in(scope, std::move(text)));
    const Value value = evaluator_.evaluate(capture.filters, *inner);
    if (capture.target) {
      evaluator_.assign(*capture.target,
                        scope.autoescape ? rendered_in(scope, to_text(value)) : value, scope);
    } else {
      out += value.text();
    }
    return flow;
  }

  Flow execute(const With& with, Scope& scope, Text& out) {
    const std::shared_ptr<Scope> inner = scope.child();
    for (const Set& binding : with.bindings) {
      evaluator_.assign(binding.target, evaluator_.evaluate(binding.value, scope), *inner);
    }
    return run_body(with.body, *inner, out);
  }

  Flow execute(const Autoescape& block, Scope& scope, Text& out) {
    const std::shared_ptr<Scope> inner = scope.child();
    inner->autoescape = evaluator_.evaluate(block.enabled, scope).truthy();
    return run_body(block.body, *inner, out);
  }

  Flow execute(const Block& block, Scope& scope, Text& out) {
    return run_body(block.body, *(block.scoped ? scope : *root_).child(), out);
  }

  Flow execute(const Macro& macro, Scope& scope, Text& /*out*/) {
    scope.set(macro.name.view(), define(macro, scope));
    return Flow::onward;
  }

  Flow execute(const CallBlock& block, Scope& scope, Text& out) {
    const Value callee = evaluator_.evaluate(block.call.operands[0], scope);
    Arguments arguments = evaluator_.arguments_of(block.call, scope);
    arguments.keywords.set(block.caller.name, define(block.caller, scope));
    out += call(callee, arguments).text();
    return Flow::onward;
  }

  Iterator items_passing(const For& loop, const Value& items, const Scope& scope) {
    if (!loop.condition) return iterate(items);
    return [this, &loop, &scope, next = iterate(items)]() -> std::optional<Value> {
      while (std::optional<Value> item = next()) {
        const std::shared_ptr<Scope> inner = scope.child();
        evaluator_.assign(loop.target, *item, *inner);
        if (evaluator_.evaluate(*loop.condition, *inner).truthy()) return item;
      }
      return std::nullopt;
    };
  }

  Loop::Recursion recursion_of(const For& loop, int64_t depth, const Scope& scope) {
    if (!loop.recursive) return nullptr;
    return [this, &loop, depth, &scope](const Value& items) {
      Text text;
      run_loop(loop, items, depth + 1, scope, text);
      return rendered_in(scope, std::move(text));
    };
  }

  Flow run_loop(const For& loop, const Value& items, int64_t depth, const Scope& scope, Text& out) {
    const auto state = make_metered<Loop>(items_passing(loop, items, scope), depth,
                                          recursion_of(loop, depth, scope));
    const auto finish = [](Loop* ended) { ended->finish(); };
    const std::unique_ptr<Loop, decltype(finish)> finisher(state.get(), finish);

    // Jinja runs `else` unless some pass reached the end of the body.
    bool completed_pass = false;
    while (std::optional<Value> item = state->advance()) {
      const std::shared_ptr<Scope> inner = scope.child();
      inner->set("loop", Value(state));
      evaluator_.assign(loop.target, std::move(*item), *inner);
      const Flow flow = run_body(loop.body, *inner, out);
      if (flow == Flow::leave_loop) break;
      completed_pass = completed_pass || flow == Flow::onward;
    }
    return completed_pass ? Flow::onward : run_body(loop.otherwise, *scope.child(), out);
  }

  Value define(const Macro& macro, const Scope& scope) {
    closures_.push_back(scope.shared_from_this());
    return make_function([this, &macro, &scope](const Arguments& arguments) {
      const std::shared_ptr<Scope> inner = scope.child();
      bind_parameters(macro, arguments, *inner);
      bind_surplus(macro, arguments, *inner);
      Text text;
      run_body(macro.body, *inner, text);
      return rendered_in(scope, std::move(text));
    });
  }

  void bind_parameters(const Macro& macro, const Arguments& arguments, Scope& scope) {
    const auto given = [&](size_t index) {
      return index < arguments.positional.size()
                 ? &arguments.positional[index]
                 : arguments.keywords.find(macro.parameters[index].name);
    };
    for (size_t i = 0; i < macro.parameters.size(); ++i) {
      spend();
      scope.set(macro.parameters[i].name.view(), given(i) != nullptr ? *given(i) : Value());
    }
    // A default may read any of the parameters.
    for (size_t i = 0; i < macro.parameters.size(); ++i) {
      const Macro::Parameter& parameter = macro.parameters[i];
      if (parameter.fallback && given(i) == nullptr) {
        scope.set(parameter.name.view(), evaluator_.evaluate(*parameter.fallback, scope));
      }
    }
  }

  /// Gives the arguments that no parameter took to `varargs`, `caller` and `kwargs`.
  static void bind_surplus(const Macro& macro, const Arguments& arguments, Scope& scope) {
    const size_t taken = std::min(arguments.positional.size(), macro.parameters.size());
    if (macro.takes_varargs) {
      scope.set("varargs", {arguments.after(taken).positional, Kind::tuple});
    } else if (taken < arguments.positional.size()) {
      fail("the macro '{}' takes at most {} arguments", printable(macro.name.view()), taken);
    }
    if (macro.takes_caller) scope.set("caller", Value::undefined("the macro has no caller"));
    const auto open = std::span(macro.parameters).subspan(taken);
    Dict kwargs;
    for (const Dict::Entry& keyword : arguments.keywords) {
      const std::string_view name = keyword.key.view();
      spend(open.size());
      if (std::any_of(open.begin(), open.end(),
                      [&](const auto& own) { return own.name.view() == name; }))
        continue;
      if (macro.takes_caller && name == "caller") {
        scope.set("caller", keyword.value);
      } else if (macro.takes_kwargs) {
        kwargs.set(keyword.key, keyword.value);
      } else {
        fail("the macro '{}' takes no argument '{}'", printable(macro.name.view()),
             printable(name));
      }
    }
    if (macro.takes_kwargs) scope.set("kwargs", std::move(kwargs));
  }

  Evaluator evaluator_;
  std::shared_ptr<Scope> root_ = make_metered<Scope>();
  /// The scopes in which macros were defined. A macro owning its own would make a cycle.
  MeteredVector<std::shared_ptr<const Scope>> closures_;
};

}  // namespace

Text interpret(const Body& body, const Dict& variables, const std::tm& local_time, uint32_t& line) {
  return Interpreter(variables, local_time, line).run(body);
}

}  // namespace caravan::jinja
