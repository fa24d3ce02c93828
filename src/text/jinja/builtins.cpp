#include "text/jinja/builtins.h"

#include "base/error.h"
#include "base/utf8.h"

namespace caravan::jinja {
namespace {

const Builtin* find_row(Builtins table, std::string_view name) {
  spend(table.size() / 16);
  for (const Builtin& row : table) {
    if (row.name == name) return &row;
  }
  return nullptr;
}

}  // namespace

const Builtin* find_filter(std::string_view name) {
  for (const auto table :
       {text_filters, sequence_filters, number_filters, layout_filters, html_filters}) {
    if (const Builtin* filter = find_row(table(), name)) return filter;
  }
  return nullptr;
}

const Builtin* find_test(std::string_view name) { return find_row(predicates(), name); }

const Builtin* find_method(const Value& owner, std::string_view name) {
  if (owner.is_string()) return find_row(string_methods(), name);
  if (owner.is(Kind::dict)) return find_row(dict_methods(), name);
  if (!owner.has_items() || owner.is_dict_view()) return nullptr;
  return name == "copy" && !owner.is(Kind::list) ? nullptr : find_row(sequence_methods(), name);
}

void fail_unknown_builtin(std::string_view name) {
  fail("there is no filter or test named '{}'", printable(name));
}

Value call_method(const Value& subject, std::string_view name, const Arguments& arguments) {
  const Builtin* method = find_method(subject, name);
  ensure(method != nullptr, "a filter calls a method that exists");
  return method->apply(subject, arguments);
}

}  // namespace caravan::jinja
