#include "text/jinja/access.h"

#include <algorithm>

#include "base/error.h"
#include "base/utf8.h"
#include "text/jinja/builtins.h"
#include "text/jinja/compare.h"
#include "text/jinja/numbers.h"
#include "text/jinja/repr.h"

namespace caravan::jinja {
namespace {

bool is_indexable(const Value& value) {
  return value.is_string() || (value.has_items() && !value.is_dict_view());
}

bool is_mutating_method(const Value& owner, std::string_view name) {
  if (!owner.is(Kind::dict) && !owner.is(Kind::list)) return false;
  if (name == "clear" || name == "pop") return true;
  if (owner.is(Kind::dict)) return name == "popitem" || name == "setdefault" || name == "update";
  return name == "append" || name == "extend" || name == "insert" || name == "remove" ||
         name == "reverse" || name == "sort";
}

Value missing_attribute(const Value& owner, std::string_view name) {
  return Value::undefined(
      fmt::format("'{} object' has no attribute '{}'", owner.type_name(), printable(name)));
}

Value character_value(const Value& string, size_t offset, Kind kind) {
  return {string.text().slice(offset, character_at(string.view(), offset).end), kind};
}

Value item_at(const Value& owner, int64_t index) {
  const int64_t position = index < 0 ? index + static_cast<int64_t>(length_of(owner)) : index;
  const size_t most = owner.is_string() ? owner.text().size() : owner.items().size();
  if (position >= 0 && static_cast<uint64_t>(position) < most) {
    if (!owner.is_string()) return owner.items()[static_cast<size_t>(position)];
    const size_t offset = offset_of_character(owner.view(), static_cast<size_t>(position));
    if (offset < most) return character_value(owner, offset, owner.kind());
  }
  return Value::undefined(fmt::format("{} object has no element {}", owner.type_name(), index));
}

struct Stride {
  int64_t first;
  int64_t count;
  int64_t step;

  size_t at(int64_t index) const { return static_cast<size_t>(first + index * step); }
};

Stride stride_over(int64_t length, const Value& start, const Value& stop, const Value& step) {
  const int64_t by = step.is(Kind::none) ? 1 : std::clamp(step.integer(), -length - 1, length + 1);
  if (by == 0) fail("the step of a slice is zero");
  const int64_t lowest = by > 0 ? 0 : -1;
  const auto bound = [&](const Value& given, bool low_by_default) {
    if (given.is(Kind::none)) return low_by_default ? lowest : lowest + length;
    const int64_t index = given.integer();
    return std::clamp(index < 0 ? index + length : index, lowest, lowest + length);
  };
  const int64_t first = bound(start, by > 0);
  const int64_t distance = bound(stop, by < 0) - first;
  return {first, std::max<int64_t>((distance + by + (by > 0 ? -1 : 1)) / by, 0), by};
}

Text slice_text(const Text& text, Stride stride) {
  if (stride.step == 1) {
    return text.slice(offset_of_character(text.view(), stride.at(0)),
                      offset_of_character(text.view(), stride.at(stride.count)));
  }
  MeteredVector<uint32_t> offsets{0};
  for_each_character(text.view(), [&](Character character) {
    offsets.push_back(static_cast<uint32_t>(character.end));
  });
  Text result;
  for (int64_t i = 0; i < stride.count; ++i) {
    result.append(text, offsets[stride.at(i)], offsets[stride.at(i) + 1]);
  }
  return result;
}

}  // namespace

std::optional<Value> find_attribute(const Value& owner, std::string_view name) {
  owner.require_defined();
  if (owner.is(Kind::object)) return owner.object().attribute(owner, name);
  if (owner.is(Kind::group) && (name == "grouper" || name == "list")) {
    return owner.items()[name == "list" ? 1 : 0];
  }
  if (is_mutating_method(owner, name)) {
    return Value::undefined(
        fmt::format("a template may not change a {}, so '{}' is unsafe", owner.type_name(), name));
  }
  const Builtin* method = find_method(owner, name);
  if (method == nullptr) return std::nullopt;
  return make_function(
      [owner, method](const Arguments& arguments) { return method->apply(owner, arguments); },
      owner.nesting());
}

Value get_attribute(const Value& owner, std::string_view name) {
  if (std::optional<Value> attribute = find_attribute(owner, name)) return std::move(*attribute);
  const Value* item = owner.is(Kind::dict) ? owner.dict().find_name(name) : nullptr;
  return item != nullptr ? *item : missing_attribute(owner, name);
}

Value get_item(const Value& owner, const Value& key) {
  owner.require_defined();
  if (owner.is(Kind::dict) && is_hashable(key)) {
    const Dict& dict = owner.dict();
    const Value* item = key.is_string() ? dict.find_name(key.view()) : dict.find(key);
    if (item != nullptr) return *item;
  }
  if (is_indexable(owner) && key.is_integer()) return item_at(owner, key.integer());
  if (key.is_string()) return get_attribute(owner, key.view());
  return missing_attribute(owner, repr(key).view());
}

Value key_named(std::string_view name) {
  if (name.empty() || name.find_first_not_of("0123456789") != std::string_view::npos)
    return Text(name);
  return parse_integer(name, 10).value_or(0);
}

Value get_slice(const Value& owner, const Value& start, const Value& stop, const Value& step) {
  if (!is_indexable(owner)) owner.reject("a string or a list to slice");
  const Stride stride = stride_over(static_cast<int64_t>(length_of(owner)), start, stop, step);
  if (owner.is_string()) return {slice_text(owner.text(), stride), owner.kind()};
  Values items;
  items.reserve(static_cast<size_t>(stride.count));
  for (int64_t i = 0; i < stride.count; ++i) items.push_back(owner.items()[stride.at(i)]);
  return {std::move(items), owner.is_tuple() ? Kind::tuple : owner.kind()};
}

size_t length_of(const Value& value) {
  if (value.is_string()) return count_characters(value.view());
  if (value.has_items()) return value.items().size();
  if (value.is(Kind::dict)) return value.dict().size();
  if (!value.is(Kind::undefined)) value.reject("something with a length");
  return 0;
}

bool is_iterable(const Value& value) {
  if (value.is(Kind::object)) return value.object().iterator() != nullptr;
  return !value.is_number() && !value.is(Kind::none);
}

Iterator iterate(const Value& value) {
  if (!is_iterable(value)) value.reject("something iterable");
  return [value, position = size_t{0}]() mutable -> std::optional<Value> {
    const Descent descent;  // Generators call each other.
    if (value.is(Kind::object)) return (*value.object().iterator())();
    if (value.is_string()) {
      if (position == value.text().size()) return std::nullopt;
      Value character = character_value(value, position, Kind::string);
      position += character.text().size();
      return character;
    }
    if (position == length_of(value)) return std::nullopt;
    if (value.has_items()) return value.items()[position++];
    return value.dict().begin()[static_cast<ptrdiff_t>(position++)].key;
  };
}

Values collect(const Value& iterable) {
  Values items;
  const Iterator next = iterate(iterable);
  while (std::optional<Value> item = next()) items.push_back(std::move(*item));
  return items;
}

Values unpack(const Value& iterable, size_t count) {
  Values items = collect(iterable);
  if (items.size() != count)
    fail("found {} values to unpack where {} are needed", items.size(), count);
  return items;
}

Value generate(Values items) {
  const Value list(std::move(items));
  return make_generator(iterate(list), list.nesting());
}

Value view_of(const Dict& dict, Kind kind) {
  Values items;
  items.reserve(dict.size());
  for (const Dict::Entry& entry : dict) {
    items.push_back(kind == Kind::dict_keys     ? entry.key
                    : kind == Kind::dict_values ? entry.value
                                                : Value::pair(entry.key, entry.value));
  }
  return {std::move(items), kind};
}

Value call(const Value& callee, const Arguments& arguments) {
  if (!callee.is(Kind::object)) callee.reject("something to call");
  return callee.object().call(arguments);
}

}  // namespace caravan::jinja
