#include "sample/schema/listed_values.h"

#include <nlohmann/json.hpp>

#include <cmath>

#include "sample/schema/numbers.h"

namespace caravan::grammar {
namespace {

struct ValueLister {
  const std::string& path;
  const std::string& keyword;
  SchemaStore& store;

  Schema& add(Kinds kinds) const { return store.add(path + "/" + keyword, kinds); }

  std::string spelling_of(const Json& number) const {
    if (number.is_number_float() && std::abs(number.get<double>()) > 0x1p53) {
      refuse_keyword(path, keyword,
                     "its value must be a number that a double or 64 bits hold exactly");
    }
    return plain_decimal(number);
  }

  const Schema* one_of(std::span<const Json> values) const {
    Schema& scalars = add(0);
    Schemas alternatives{&scalars};
    std::vector<std::string> words;
    for (const Json& value : values) {
      if (value.is_null()) scalars.kinds |= kind::null;
      if (value.is_boolean()) scalars.kinds |= value == true ? kind::yes : kind::no;
      if (value.is_string()) words.push_back(value.get<std::string>());
      if (value.is_number()) scalars.number_spellings.push_back(spelling_of(value));
      if (value.is_structured()) alternatives.push_back(structured(value));
    }
    if (!words.empty()) {
      scalars.kinds |= kind::string;
      scalars.strings = Automaton::of_words(words, store.effort);
    }
    if (!scalars.number_spellings.empty()) {
      scalars.kinds |= kind::number;
      scalars.numbers.push_back(numbers_equal_to(scalars.number_spellings, store.effort));
    }
    if (alternatives.size() > 1) {
      Schema& any = add(kind::all);
      any.any_of.push_back(std::move(alternatives));
      return &any;
    }
    if (values.size() == 1) {
      scalars.constant = values[0].is_number() ? plain_decimal(values[0]) : to_json_text(values[0]);
    }
    return &scalars;
  }

  const Schema* structured(const Json& value) const {
    Schema& schema = add(value.is_array() ? kind::array : kind::object);
    const auto size = static_cast<uint32_t>(value.size());
    if (value.is_array()) {
      schema.item_count = {size, size};
      for (const Json& item : value) schema.prefix_items.push_back(one_of({&item, 1}));
      return &schema;
    }
    schema.property_count.most = size;
    for (const auto& [name, item] : value.get_ref<const Json::object_t&>()) {
      schema.add_property(name, one_of({&item, 1}));
    }
    schema.required = schema.property_order;
    return &schema;
  }
};

}  // namespace

const Schema* listed_values(std::span<const Json> values, const std::string& path,
                            const std::string& keyword, SchemaStore& store) {
  return ValueLister{path, keyword, store}.one_of(values);
}

}  // namespace caravan::grammar
