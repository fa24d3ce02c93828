#include "text/jinja/arguments.h"

#include <algorithm>

#include "base/error.h"
#include "base/utf8.h"

namespace caravan::jinja {

Value Arguments::only(const Parameter& parameter) const {
  Value value;
  bind_into({&parameter, 1}, {&value, 1});
  return value;
}

Arguments Arguments::after(size_t count) const {
  if (positional.size() < count) fail("a call lacks an argument");
  return {Values(positional.begin() + static_cast<ptrdiff_t>(count), positional.end()), keywords};
}

uint32_t Arguments::nesting() const {
  uint32_t greatest = 0;
  for (const Value& value : positional) greatest = std::max(greatest, value.nesting());
  for (const Dict::Entry& entry : keywords) greatest = std::max(greatest, entry.value.nesting());
  return greatest;
}

void Arguments::bind_into(std::span<const Parameter> parameters, std::span<Value> values) const {
  spend(parameters.size());
  if (positional.size() > parameters.size()) {
    fail("a call has {} arguments where at most {} are taken", positional.size(),
         parameters.size());
  }
  const std::span<const Parameter> open = parameters.subspan(positional.size());
  for (const Dict::Entry& keyword : keywords) {
    const auto named = [&](const Parameter& parameter) {
      return parameter.name == keyword.key.view();
    };
    if (std::none_of(open.begin(), open.end(), named)) {
      fail("a call has the unexpected or repeated argument '{}'", printable(keyword.key.view()));
    }
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Parameter& parameter = parameters[i];
    const Value* given =
        i < positional.size() ? &positional[i] : keywords.find_name(parameter.name);
    if (given == nullptr && !parameter.fallback)
      fail("a call lacks the argument '{}'", parameter.name);
    values[i] = given != nullptr ? *given : *parameter.fallback;
  }
}

}  // namespace caravan::jinja
