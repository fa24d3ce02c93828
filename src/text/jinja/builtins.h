#pragma once

// The filters, tests and methods that a template can name, each a row of a table.

#include <span>

#include "text/jinja/arguments.h"

namespace caravan::jinja {

struct Builtin {
  std::string_view name;
  Value (*apply)(const Value& subject, const Arguments& arguments);
};

using Builtins = std::span<const Builtin>;

/// Each gives null if there is none of that name.
const Builtin* find_filter(std::string_view name);
const Builtin* find_test(std::string_view name);
const Builtin* find_method(const Value& owner, std::string_view name);
[[noreturn]] void fail_unknown_builtin(std::string_view name);

/// `subject.name(arguments)`, for a method that exists.
Value call_method(const Value& subject, std::string_view name, const Arguments& arguments = {});

Builtins text_filters();
Builtins layout_filters();
Builtins html_filters();
Builtins number_filters();
Builtins sequence_filters();
Builtins predicates();
Builtins string_methods();
Builtins sequence_methods();
Builtins dict_methods();

/// Fits a function of the subject alone to a row.
template <auto function>
Value without_arguments(const Value& subject, const Arguments& arguments) {
  arguments.expect_none();
  return function(subject);
}

}  // namespace caravan::jinja
