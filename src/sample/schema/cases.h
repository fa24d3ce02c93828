#pragma once

#include "sample/schema/schema.h"

namespace caravan::grammar {

/// Schemas that all hold for one value, with their logic resolved: only what they say of the value
/// itself is left to enforce.
struct Case {
  Schemas members;
  Kinds kinds = kind::all;

  Counts counts(Counts Schema::*member) const;
  /// All that must hold for an item, or for a property.
  Schemas item(size_t index) const;
  Schemas property(const std::string& name, Effort& effort) const;
  /// As in Schema; empty if none of them names one.
  std::string_view constant() const;
};

/// Multiplies out allOf, anyOf, oneOf and not.
class CaseFinder {
 public:
  explicit CaseFinder(SchemaStore& store) : store_(store) {}

  /// A value satisfies all of `schemas` if and only if it satisfies one of the cases.
  std::vector<Case> cases_of(const Schemas& schemas);

 private:
  struct OpenCase {
    Case so_far;
    std::vector<Schemas> choices;
  };

  void add(OpenCase& open, Schemas schemas);
  std::vector<std::string_view> tags_of(const Schemas& alternatives, const Case& context);
  Schemas made_exclusive(const Schemas& alternatives, const Case& context);
  Case gather(Case start, Schemas schemas);
  bool is_surely_empty(const Case& one, uint32_t depth);
  bool have_no_common_text(const std::vector<const Automaton*>& sets);

  SchemaStore& store_;
  std::map<const Schema*, const Schema*> negations_;
};

}  // namespace caravan::grammar
