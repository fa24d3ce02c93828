#include "text/jinja/loop.h"

#include "base/error.h"
#include "text/jinja/arguments.h"
#include "text/jinja/compare.h"

namespace caravan::jinja {

std::optional<Value> Loop::advance() {
  if (count_remaining(1) == 0) return std::nullopt;
  state_.previous = std::exchange(state_.current, std::move(state_.ahead[state_.next_ahead++]));
  if (state_.next_ahead == state_.ahead.size()) {
    state_.ahead.clear();
    state_.next_ahead = 0;
  }
  ++index_;
  return state_.current;
}

std::optional<Value> Loop::attribute(const Value& self, std::string_view name) {
  if (name == "index0") return index_ - 1;
  if (name == "index") return index_;
  if (name == "first") return index_ == 1;
  if (name == "last") return count_remaining(1) == 0;
  if (name == "length") return index_ + count_remaining();
  if (name == "revindex0") return count_remaining();
  if (name == "revindex") return count_remaining() + 1;
  if (name == "depth0") return depth_;
  if (name == "depth") return depth_ + 1;
  if (name == "previtem" && index_ > 1) return state_.previous;
  if (name == "nextitem" && count_remaining(1) > 0) return state_.ahead[state_.next_ahead];
  if (name != "cycle" && name != "changed") return std::nullopt;
  return make_function([this, self, cycles = name == "cycle"](const Arguments& arguments) {
    return cycles ? cycle(arguments) : changed(arguments);
  });
}

Value Loop::call(const Arguments& arguments) {
  if (!state_.recurse) fail("'loop' can be called only inside a loop that is marked 'recursive'");
  return state_.recurse(arguments.only({"iterable"}));
}

size_t Loop::count_remaining(size_t most) {
  while (state_.source && state_.ahead.size() - state_.next_ahead < most) {
    std::optional<Value> item = state_.source();
    if (!item) break;
    state_.ahead.push_back(std::move(*item));
  }
  return state_.ahead.size() - state_.next_ahead;
}

Value Loop::cycle(const Arguments& arguments) const {
  if (arguments.positional.empty()) fail("loop.cycle() needs at least one item");
  return arguments.positional[(index_ - 1) % arguments.positional.size()];
}

Value Loop::changed(const Arguments& arguments) {
  if (!state_.source) fail("loop.changed() is called after its loop has ended");
  const Value watched(arguments.positional);
  return !equal(std::exchange(state_.last_changed, watched), watched);
}

}  // namespace caravan::jinja
