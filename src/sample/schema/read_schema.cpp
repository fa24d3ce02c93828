#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "base/utf8.h"
#include "sample/grammar/regex_automaton.h"
#include "sample/schema/listed_values.h"
#include "sample/schema/numbers.h"
#include "sample/schema/references.h"
#include "sample/schema/schema.h"
#include "sample/schema/string_formats.h"

namespace caravan::grammar {
namespace {

// These say nothing about what is valid, or are read with another keyword.
bool is_passive_keyword(const std::string& keyword) {
  constexpr std::string_view passive =
      " $anchor $comment $defs $id $schema additionalItems contentEncoding contentMediaType "
      "contentSchema default definitions deprecated description discriminator else "
      "enumDescriptions enumNames example examples externalDocs id markdownDescription nullable "
      "propertyOrdering readOnly strict then title writeOnly xml ";
  return keyword.starts_with("x-") || passive.find(" " + keyword + " ") != std::string_view::npos;
}

class SchemaReader {
 public:
  SchemaReader(const Json& root, SchemaStore& store)
      : root_(root), store_(store), references_(root, store.effort) {}

  const Schema* read() && {
    const Schema* root = schema_at(root_, "#");
    for (; !waiting_.empty(); waiting_.pop_front())
      read_keywords(*waiting_.front().first, *waiting_.front().second);
    references_.check_ids();
    check_chains(store_);
    return root;
  }

 private:
  /// One keyword of one schema.
  struct Entry {
    Schema& schema;
    const Json& object;
    const std::string& keyword;
    const Json& value;

    std::string path() const { return schema.path + "/" + keyword; }
    void require(bool holds, std::string_view expected) const {
      if (!holds)
        refuse_keyword(schema.path, keyword, fmt::format("its value must be {}", expected));
    }
    const Json* sibling(const char* name) const {
      return object.contains(name) ? &object[name] : nullptr;
    }
  };

  // Reading it waits, so that no chain of references deepens the stack.
  const Schema* schema_at(const Json& json, std::string path) {
    if (json == false) return store_.nothing();
    if (!json.is_object() && json != true) {
      fail("the JSON Schema at {} is of type {}, but must be an object, true or false.",
           printable(path), json.type_name());
    }
    const Schema*& known = schemas_[&json];
    if (known == nullptr) {
      Schema& schema = store_.add(std::move(path));
      if (json.is_object()) waiting_.emplace_back(&json, &schema);
      known = &schema;
    }
    return known;
  }

  const Schema* subschema(const Entry& e) { return schema_at(e.value, e.path()); }

  Schemas subschemas(const Entry& e) {
    e.require(e.value.is_array(), "a list of schemas");
    Schemas list;
    for (const Json& each : e.value)
      list.push_back(schema_at(each, fmt::format("{}/{}", e.path(), list.size())));
    return list;
  }

  static const std::string& text_of(const Entry& e, const Json& value) {
    e.require(value.is_string(), "made of strings");
    return value.get_ref<const std::string&>();
  }

  static std::vector<std::string> names_of(const Entry& e, const Json& list) {
    e.require(list.is_array(), "a list of names");
    std::vector<std::string> names;
    for (const Json& name : list) names.push_back(text_of(e, name));
    return names;
  }

  void read_keywords(const Json& object, Schema& schema) {
    if (&object != &root_ && object.contains("$id")) references_.note_inner_id(schema.path);
    for (const auto& [keyword, value] : object.get_ref<const Json::object_t&>()) {
      const Entry e{schema, object, keyword, value};
      if (!is_passive_keyword(keyword) && !read_logic(e) && !read_count(e) && !read_scalar(e) &&
          !read_array(e) && !read_object(e)) {
        refuse_keyword(
            schema.path, keyword,
            "it is not known; remove it, or start its name with x- if it is only a note");
      }
    }
  }

  bool read_logic(const Entry& e) {
    if (e.keyword == "type") {
      e.schema.kinds = named_kinds(e);
    } else if (e.keyword == "$ref") {
      e.schema.all_of.push_back(referred(e));
    } else if (e.keyword == "allOf") {
      std::ranges::copy(subschemas(e), std::back_inserter(e.schema.all_of));
    } else if (e.keyword == "anyOf" || e.keyword == "oneOf") {
      (e.keyword == "anyOf" ? e.schema.any_of : e.schema.one_of).push_back(subschemas(e));
    } else if (e.keyword == "not") {
      e.schema.none_of.push_back(subschema(e));
    } else if (e.keyword == "if") {
      read_condition(e);
    } else if (e.keyword == "const") {
      e.schema.all_of.push_back(listed_values({&e.value, 1}, e.schema.path, e.keyword, store_));
    } else if (e.keyword == "enum") {
      e.require(e.value.is_array(), "a list");
      e.schema.all_of.push_back(
          listed_values(e.value.get_ref<const Json::array_t&>(), e.schema.path, e.keyword, store_));
    } else {
      return false;
    }
    return true;
  }

  static Kinds named_kinds(const Entry& e) {
    static const std::map<std::string_view, Kinds> kinds{
        {"null", kind::null},     {"boolean", kind::yes | kind::no}, {"integer", kind::integer},
        {"number", kind::number}, {"string", kind::string},          {"array", kind::array},
        {"object", kind::object}};
    Kinds all = 0;
    for (const std::string& name :
         e.value.is_string() ? std::vector{text_of(e, e.value)} : names_of(e, e.value)) {
      e.require(kinds.contains(name), "null, boolean, integer, number, string, array or object");
      all |= kinds.at(name);
    }
    return all;
  }

  void read_condition(const Entry& e) {
    const Json* then = e.sibling("then");
    const Json* otherwise = e.sibling("else");
    if (then == nullptr && otherwise == nullptr) return;
    Schema& met = store_.add(e.path());
    Schema& unmet = store_.add(e.path());
    met.all_of = unmet.none_of = {subschema(e)};
    if (then != nullptr) met.all_of.push_back(schema_at(*then, e.schema.path + "/then"));
    if (otherwise != nullptr) unmet.all_of = {schema_at(*otherwise, e.schema.path + "/else")};
    e.schema.any_of.push_back({&met, &unmet});
  }

  const Schema* referred(const Entry& e) {
    const std::string& reference = text_of(e, e.value);
    return schema_at(references_.target(reference, e.schema.path), printable(reference, 200));
  }

  static bool read_count(const Entry& e) {
    static const std::map<std::string_view, Counts Schema::*> counted{
        {"Length", &Schema::length},
        {"Items", &Schema::item_count},
        {"Contains", &Schema::contains_count},
        {"Properties", &Schema::property_count}};
    const bool is_least = e.keyword.starts_with("min");
    if (!is_least && !e.keyword.starts_with("max")) return false;
    const auto found = counted.find(std::string_view(e.keyword).substr(3));
    if (found == counted.end()) return false;
    const double count = e.value.is_number() ? e.value.get<double>() : -1;
    e.require(count >= 0 && count == std::floor(count), "a whole number, 0 or more");
    Counts& counts = e.schema.*found->second;
    (is_least ? counts.least : counts.most) = static_cast<uint32_t>(std::min(count, 2e9));
    return true;
  }

  Automaton pattern_of(const Entry& e, const std::string& pattern) {
    return regex_automaton(
        pattern, store_.effort, RegexScope::anywhere,
        fmt::format("the JSON Schema's \"{}\" at {}", e.keyword, printable(e.schema.path)));
  }

  bool read_scalar(const Entry& e) {
    if (e.keyword == "pattern") {
      e.schema.strings = pattern_of(e, text_of(e, e.value));
    } else if (e.keyword == "format") {
      if (const std::optional<std::string> pattern = format_pattern(text_of(e, e.value))) {
        e.schema.format = regex_automaton(*pattern, store_.effort);
      } else {
        e.schema.refusals.emplace_back(kind::string, "format: " + text_of(e, e.value));
      }
    } else if (e.keyword == "minimum" || e.keyword == "exclusiveMinimum") {
      read_bound(e, true, "exclusiveMinimum");
    } else if (e.keyword == "maximum" || e.keyword == "exclusiveMaximum") {
      read_bound(e, false, "exclusiveMaximum");
    } else if (e.keyword == "multipleOf") {
      const double divisor = e.value.is_number() ? e.value.get<double>() : 0;
      e.require(divisor >= 1 && divisor <= max_divisor && divisor == std::floor(divisor),
                fmt::format("a whole number from 1 to {}", max_divisor));
      e.schema.numbers.push_back(multiples_of(static_cast<uint32_t>(divisor), store_.effort));
    } else {
      return false;
    }
    return true;
  }

  void read_bound(const Entry& e, bool above, const char* exclusive) {
    // In draft 4 the exclusive keyword is a switch on the other.
    if (e.keyword == exclusive && e.value.is_boolean()) return;
    e.require(e.value.is_number(), "a number");
    const Json* exclusion = e.sibling(exclusive);
    const bool or_equal = e.keyword != exclusive && (exclusion == nullptr || *exclusion != true);
    e.schema.numbers.push_back(
        numbers_beyond(plain_decimal(e.value), above, or_equal, store_.effort));
  }

  bool read_array(const Entry& e) {
    if (e.keyword == "prefixItems" || (e.keyword == "items" && e.value.is_array())) {
      e.require(e.schema.prefix_items.empty(), "the only list of schemas for items");
      e.schema.prefix_items = subschemas(e);
      if (const Json* rest = e.sibling("additionalItems");
          rest != nullptr && e.keyword == "items") {
        e.schema.items = schema_at(*rest, e.schema.path + "/additionalItems");
      }
    } else if (e.keyword == "items") {
      e.schema.items = subschema(e);
    } else if (e.keyword == "contains") {
      e.schema.contains = subschema(e);
    } else if (e.keyword == "uniqueItems" || e.keyword == "unevaluatedItems") {
      if (e.value != (e.keyword != "uniqueItems"))
        e.schema.refusals.emplace_back(kind::array, e.keyword);
    } else {
      return false;
    }
    return true;
  }

  bool read_object(const Entry& e) {
    if (e.keyword == "required") {
      e.schema.required = names_of(e, e.value);
    } else if (e.keyword == "additionalProperties") {
      e.schema.additional_properties = subschema(e);
    } else if (e.keyword == "propertyNames") {
      e.schema.property_names = subschema(e);
    } else if (e.keyword == "unevaluatedProperties") {
      if (e.value != true) e.schema.refusals.emplace_back(kind::object, e.keyword);
    } else if (e.keyword == "properties" || e.keyword == "patternProperties" ||
               e.keyword == "dependencies" || e.keyword == "dependentRequired" ||
               e.keyword == "dependentSchemas") {
      e.require(e.value.is_object(), "an object");
      for (const auto& [name, value] : e.value.get_ref<const Json::object_t&>())
        read_member(e, name, value);
    } else {
      return false;
    }
    return true;
  }

  void read_member(const Entry& e, const std::string& name, const Json& value) {
    const std::string path = e.path() + "/" + printable(name);
    if (e.keyword == "properties") {
      e.schema.add_property(name, schema_at(value, path));
      e.schema.lists_properties = true;
    } else if (e.keyword == "patternProperties") {
      e.schema.pattern_properties.emplace_back(pattern_of(e, name), schema_at(value, path));
    } else {
      Schema& absent = store_.add(path);
      absent.add_property(name, store_.nothing());
      Schema& present = store_.add(path, kind::object);
      if (value.is_array()) {
        present.required = names_of(e, value);
      } else {
        present.all_of = {schema_at(value, path)};
      }
      present.required.push_back(name);
      e.schema.any_of.push_back({&absent, &present});
    }
  }

  const Json& root_;
  SchemaStore& store_;
  SchemaReferences references_;
  std::map<const Json*, const Schema*> schemas_;
  std::deque<std::pair<const Json*, Schema*>> waiting_;
};

}  // namespace

const Schema* read_schema(const Json& root, SchemaStore& store) {
  return SchemaReader(root, store).read();
}

void refuse_keyword(const std::string& path, std::string_view keyword, std::string_view why) {
  fail("the JSON Schema's \"{}\" at {} cannot be enforced: {}.", printable(keyword),
       printable(path, 200), why);
}

}  // namespace caravan::grammar
