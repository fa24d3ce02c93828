#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "sample/grammar/automaton.h"

namespace caravan::grammar {

/// A set of the kinds of JSON value.
using Kinds = uint8_t;
namespace kind {
inline constexpr Kinds null = 1, yes = 2, no = 4, integer = 8, fraction = 16, string = 32,
                       array = 64, object = 128;
inline constexpr Kinds number = integer | fraction;
inline constexpr Kinds all = 255;
}  // namespace kind

struct Counts {
  uint32_t least = 0;
  uint32_t most = UINT32_MAX;

  bool is_bounded() const { return most != UINT32_MAX; }
};

struct Schema;
using Schemas = std::vector<const Schema*>;

/// A JSON Schema with its references resolved and its keywords reduced to a few. As there, what is
/// said of one kind of value does not touch the others. A null pointer allows anything.
struct Schema {
  std::string path;  ///< For messages.
  Kinds kinds = kind::all;

  Schemas all_of;
  Schemas none_of;
  std::vector<Schemas> any_of;  ///< Something from each list holds.
  std::vector<Schemas> one_of;

  /// If it allows one scalar alone: that as JSON, in one spelling for equal values.
  std::string constant;

  std::vector<Automaton> numbers;  ///< Each accepts the number, written without an exponent.
  std::vector<std::string> number_spellings;  ///< If not empty: a spelling of each that is allowed.

  std::optional<Automaton> strings;
  std::optional<Automaton> format;  ///< Only the usual part of what the format allows.
  Counts length;

  Schemas prefix_items;
  const Schema* items = nullptr;
  Counts item_count;
  const Schema* contains = nullptr;
  Counts contains_count{1};

  std::map<std::string, const Schema*> properties;
  std::vector<std::string> property_order;
  bool lists_properties = false;  ///< Its author did, so others are unlikely to be wanted.
  std::vector<std::pair<Automaton, const Schema*>> pattern_properties;
  const Schema* additional_properties = nullptr;
  const Schema* property_names = nullptr;
  std::vector<std::string> required;
  Counts property_count;

  /// What cannot be enforced, which matters only if a value of its kind can occur.
  std::vector<std::pair<Kinds, std::string>> refusals;

  void add_property(const std::string& name, const Schema* schema) {
    if (properties.emplace(name, schema).second) property_order.push_back(name);
  }
};

/// Owns the Schemas of one compilation, and its allowance of work.
class SchemaStore {
 public:
  SchemaStore() : nothing_(&add("#", 0)) {}

  Schema& add(std::string path, Kinds kinds = kind::all) {
    effort.spend(250 + path.size() / 4);
    return schemas_.emplace_back(Schema{std::move(path), kinds});
  }
  const Schema* nothing() const { return nothing_; }
  const std::deque<Schema>& all() const { return schemas_; }

  Effort effort;

 private:
  std::deque<Schema> schemas_;
  const Schema* nothing_;
};

/// Fails on a keyword that is malformed or unknown, and on references that lead outside or round.
const Schema* read_schema(const Json& root, SchemaStore& store);

[[noreturn]] void refuse_keyword(const std::string& path, std::string_view keyword,
                                 std::string_view why);

}  // namespace caravan::grammar
