#pragma once

#include "text/jinja/value.h"

namespace caravan::jinja {

/// The variables of the template, of one call of a macro, or of one pass of a loop. Values never
/// own a scope, so scopes form no cycle.
class Scope : public std::enable_shared_from_this<Scope> {
 public:
  /// Starts with the parent's `autoescape`.
  explicit Scope(std::shared_ptr<const Scope> parent = nullptr)
      : autoescape(parent && parent->autoescape), parent_(std::move(parent)) {}

  std::shared_ptr<Scope> child() const { return make_metered<Scope>(shared_from_this()); }

  /// Looks outward from this scope; null if no scope has it.
  const Value* find(std::string_view name) const;
  /// `name` must outlive the scope.
  void set(std::string_view name, Value value);

  bool autoescape;

 private:
  struct Variable {
    std::string_view name;
    Value value;
  };

  size_t position_of(std::string_view name) const;

  std::shared_ptr<const Scope> parent_;
  MeteredVector<Variable> variables_;
};

}  // namespace caravan::jinja
