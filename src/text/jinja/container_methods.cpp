// The methods of lists, tuples and dicts that change nothing.

#include <algorithm>

#include "base/error.h"
#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/compare.h"

namespace caravan::jinja {
namespace {

Value count_items(const Value& self, const Arguments& arguments) {
  const Value wanted = arguments.only({"value"});
  return std::count_if(self.items().begin(), self.items().end(),
                       [&](const Value& item) { return equal(item, wanted); });
}

Value index_of_item(const Value& self, const Arguments& arguments) {
  const auto [wanted, start, stop] = arguments.bind({{"value"}, {"start", 0}, {"stop", nullptr}});
  const size_t end = length_of(get_slice(self, nullptr, stop, nullptr));
  for (size_t i = length_of(get_slice(self, nullptr, start, nullptr)); i < end; ++i) {
    if (equal(self.items()[i], wanted)) return i;
  }
  fail("index() does not find its value in the {}", self.type_name());
}

// Nothing can change a value, so it serves as its own copy.
Value copy_of(const Value& self) { return self; }

Value get_or_default(const Value& self, const Arguments& arguments) {
  const auto [key, fallback] = arguments.bind({{"key"}, {"default", nullptr}});
  const Value* value = self.dict().find(key);
  return value != nullptr ? *value : fallback;
}

Value dict_from_keys(const Value& /*self*/, const Arguments& arguments) {
  const auto [keys, value] = arguments.bind({{"iterable"}, {"value", nullptr}});
  Dict dict;
  for (const Value& key : collect(keys)) dict.set(key, value);
  return dict;
}

template <Kind kind>
Value dict_view(const Value& self) {
  return view_of(self.dict(), kind);
}

}  // namespace

Builtins sequence_methods() {
  static constexpr Builtin table[] = {
      {"copy", without_arguments<copy_of>},
      {"count", count_items},
      {"index", index_of_item},
  };
  return table;
}

Builtins dict_methods() {
  static constexpr Builtin table[] = {
      {"copy", without_arguments<copy_of>},
      {"fromkeys", dict_from_keys},
      {"get", get_or_default},
      {"items", without_arguments<dict_view<Kind::dict_items>>},
      {"keys", without_arguments<dict_view<Kind::dict_keys>>},
      {"values", without_arguments<dict_view<Kind::dict_values>>},
  };
  return table;
}

}  // namespace caravan::jinja
