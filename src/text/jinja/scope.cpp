#include "text/jinja/scope.h"

namespace caravan::jinja {

const Value* Scope::find(std::string_view name) const {
  size_t passed = 0;
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent_.get()) {
    const size_t position = scope->position_of(name);
    if (position < scope->variables_.size()) return &scope->variables_[position].value;
    if (++passed % 4 == 0) spend();
  }
  return nullptr;
}

void Scope::set(std::string_view name, Value value) {
  const size_t position = position_of(name);
  if (position == variables_.size()) variables_.push_back({name, {}});
  variables_[position].value = std::move(value);
}

size_t Scope::position_of(std::string_view name) const {
  size_t position = 0;
  while (position < variables_.size() && variables_[position].name != name) ++position;
  spend(position / 16 + (position + 1) * (name.size() / 128));
  return position;
}

}  // namespace caravan::jinja
