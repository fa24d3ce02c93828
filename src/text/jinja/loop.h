#pragma once

#include "text/jinja/value.h"

namespace caravan::jinja {

/// The variable `loop`. It reads ahead only when asked about what is to come, since a loop's
/// condition may depend on what the body has done so far.
class Loop final : public Object {
 public:
  using Recursion = std::function<Value(const Value& items)>;

  /// `recurse` is null unless the loop is recursive.
  Loop(Iterator source, int64_t depth, Recursion recurse)
      : depth_(depth), state_{std::move(source), std::move(recurse)} {}

  /// Moves to the next item, and gives it.
  std::optional<Value> advance();
  /// Lets go of everything, for a namespace may keep `loop` after the loop has ended.
  void finish() { state_ = {}; }

  std::string_view type_name() const override { return "LoopContext"; }
  std::optional<Value> attribute(const Value& self, std::string_view name) override;
  bool callable() const override { return true; }
  Value call(const Arguments& arguments) override;

 private:
  struct State {
    Iterator source;
    Recursion recurse;
    Value previous;
    Value current;
    Values ahead;
    size_t next_ahead = 0;
    Value last_changed;
  };

  /// How many items are to come, counting no further than `most`.
  size_t count_remaining(size_t most = SIZE_MAX);
  Value cycle(const Arguments& arguments) const;
  Value changed(const Arguments& arguments);

  int64_t depth_;
  size_t index_ = 0;  ///< From 1.
  State state_;
};

}  // namespace caravan::jinja
