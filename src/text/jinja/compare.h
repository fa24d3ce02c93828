#pragma once

#include <compare>

#include "text/jinja/value.h"

namespace caravan::jinja {

bool equal(const Value& a, const Value& b);
/// Fails, as Python's `<` does, for kinds that have no order between them.
std::partial_ordering order(const Value& a, const Value& b);
/// `items` in the order of their `keys`, those with equal keys staying as they were.
Values sorted(const Values& items, const Values& keys, bool descending = false);
/// Python's `item in container`.
bool contains(const Value& container, const Value& item);
/// Whether it may be a key of a dict.
bool is_hashable(const Value& value);

}  // namespace caravan::jinja
