#pragma once

// Looking inside values, as Jinja's sandbox does.

#include "text/jinja/value.h"

namespace caravan::jinja {

/// Only what Python calls an attribute, never a dict's key.
std::optional<Value> find_attribute(const Value& owner, std::string_view name);
/// `owner.name`: an attribute, or else an item, or else Undefined.
Value get_attribute(const Value& owner, std::string_view name);
/// `owner[key]`: an item, or else an attribute, or else Undefined.
Value get_item(const Value& owner, const Value& key);
/// A step of a path such as "calls.0.name": digits are an index, anything else a string.
Value key_named(std::string_view name);
/// `owner[start:stop:step]`, in which None is a missing bound.
Value get_slice(const Value& owner, const Value& start, const Value& stop, const Value& step);

/// Characters, items or keys.
size_t length_of(const Value& value);
bool is_iterable(const Value& value);
Iterator iterate(const Value& value);
Values collect(const Value& iterable);
/// The items, of which there must be exactly `count`.
Values unpack(const Value& iterable, size_t count);
/// A generator over `items`.
Value generate(Values items);
/// `dict.keys()`, `dict.values()` or `dict.items()`, as `kind` says.
Value view_of(const Dict& dict, Kind kind);

Value call(const Value& callee, const Arguments& arguments);

}  // namespace caravan::jinja
