#include "sample/schema/negation.h"

namespace caravan::grammar {
namespace {

// Lists the ways in which a value can fail a schema.
class Violations {
 public:
  Violations(const Schema& schema, SchemaStore& store) : schema_(schema), store_(store) {}

  Schemas list() && {
    refuse_what_has_no_opposite();
    way(static_cast<Kinds>(~schema_.kinds));
    of_logic();
    of_scalars();
    of_arrays();
    of_objects();
    return std::move(ways_);
  }

 private:
  Schema& way(Kinds kinds) {
    Schema& schema = store_.add(schema_.path, kinds);
    ways_.push_back(&schema);
    return schema;
  }

  void refuse_what_has_no_opposite() const {
    const auto refuse_if = [this](bool is_there, Kinds kinds, std::string_view keyword) {
      if (!is_there || (schema_.kinds & kinds) == 0) return;
      refuse_keyword(schema_.path, keyword,
                     "it stands under \"not\", \"if\", or a \"oneOf\" whose alternatives may "
                     "overlap; use anyOf, or tell them apart by a required const");
    };
    for (const auto& [kinds, keyword] : schema_.refusals) refuse_if(true, kinds, keyword);
    refuse_if(schema_.format.has_value(), kind::string, "format");
    refuse_if(schema_.items != nullptr && !schema_.prefix_items.empty(), kind::array, "items");
    refuse_if(schema_.contains != nullptr, kind::array, "contains");
    refuse_if(!schema_.pattern_properties.empty(), kind::object, "patternProperties");
    refuse_if(schema_.additional_properties != nullptr, kind::object, "additionalProperties");
    refuse_if(schema_.property_names != nullptr, kind::object, "propertyNames");
  }

  void of_logic() {
    for (const Schema* each : schema_.all_of) way(kind::all).none_of = {each};
    for (const Schema* each : schema_.none_of) ways_.push_back(each);
    for (const Schemas& list : schema_.any_of) way(kind::all).none_of = list;
    for (const Schemas& list : schema_.one_of) {
      way(kind::all).none_of = list;
      for (size_t i = 0; i < list.size(); ++i) {
        for (size_t j = 0; j < i; ++j) way(kind::all).all_of = {list[j], list[i]};
      }
    }
  }

  void of_counts(Kinds kinds, Counts Schema::*member) {
    const Counts counts = schema_.*member;
    if (counts.least > 0) (way(kinds).*member).most = counts.least - 1;
    if (counts.is_bounded()) (way(kinds).*member).least = counts.most + 1;
  }

  void of_scalars() {
    const auto others = [this](const Automaton& texts) {
      return combine(Automaton::any_text(), SetOperation::only_first, texts, store_.effort);
    };
    for (const Automaton& numbers : schema_.numbers)
      way(kind::number).numbers.push_back(others(numbers));
    if (schema_.strings) way(kind::string).strings = others(*schema_.strings);
    of_counts(kind::string, &Schema::length);
  }

  void of_arrays() {
    for (uint32_t i = 0; i < schema_.prefix_items.size(); ++i) {
      store_.effort.spend(i);
      Schema& wrong = way(kind::array);
      wrong.item_count.least = i + 1;
      wrong.prefix_items.resize(i);
      wrong.prefix_items.push_back(deferred_negation(schema_.prefix_items[i], store_));
    }
    if (schema_.items != nullptr)
      way(kind::array).contains = deferred_negation(schema_.items, store_);
    of_counts(kind::array, &Schema::item_count);
  }

  void of_objects() {
    for (const std::string& name : schema_.required)
      way(kind::object).add_property(name, store_.nothing());
    for (const auto& [name, value] : schema_.properties) {
      Schema& wrong = way(kind::object);
      wrong.required = {name};
      wrong.add_property(name, deferred_negation(value, store_));
    }
    of_counts(kind::object, &Schema::property_count);
  }

  const Schema& schema_;
  SchemaStore& store_;
  Schemas ways_;
};

}  // namespace

const Schema* negation_of(const Schema& schema, SchemaStore& store) {
  Schema& negation = store.add(schema.path);
  negation.any_of.push_back(Violations(schema, store).list());
  return &negation;
}

const Schema* deferred_negation(const Schema* schema, SchemaStore& store) {
  if (schema == nullptr) return store.nothing();
  Schema& negation = store.add(schema->path);
  negation.none_of = {schema};
  return &negation;
}

}  // namespace caravan::grammar
