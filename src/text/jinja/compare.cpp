#include "text/jinja/compare.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "text/jinja/access.h"
#include "text/jinja/strings.h"

namespace caravan::jinja {
namespace {

std::partial_ordering order_numbers(const Value& a, const Value& b) {
  if (a.is_integer() && b.is_integer()) return a.integer() <=> b.integer();
  if (a.is(Kind::huge_integer) && b.is_integer()) return std::partial_ordering::greater;
  if (a.is_integer() && b.is(Kind::huge_integer)) return std::partial_ordering::less;
  return a.real() <=> b.real();
}

bool same_container(const Value& a, const Value& b) {
  return a.has_items() && (a.kind() == b.kind() || (a.is_tuple() && b.is_tuple()));
}

bool equal_dicts(const Dict& a, const Dict& b) {
  return a.size() == b.size() && std::all_of(a.begin(), a.end(), [&](const Dict::Entry& entry) {
           const Value* other = b.find(entry.key);
           return other != nullptr && equal(entry.value, *other);
         });
}

bool equal_items(const Value& a, const Value& b) {
  const Values& items = a.items();
  if (items.size() != b.items().size() || a.is(Kind::dict_values)) return false;
  if (!a.is_dict_view()) return std::equal(items.begin(), items.end(), b.items().begin(), equal);
  return std::all_of(items.begin(), items.end(),
                     [&](const Value& item) { return contains(b, item); });
}

std::partial_ordering order_items(const Values& a, const Values& b) {
  const auto [in_a, in_b] = std::mismatch(a.begin(), a.end(), b.begin(), b.end(), equal);
  if (in_a == a.end() || in_b == b.end()) return a.size() <=> b.size();
  return order(*in_a, *in_b);
}

}  // namespace

bool equal(const Value& a, const Value& b) {
  spend();
  if (a.is_string() && b.is_string()) {
    if (a.text().size() == b.text().size()) spend_on_bytes(a.text().size());
    return a.view() == b.view();
  }
  if (a.is_number() && b.is_number()) return std::is_eq(order_numbers(a, b));
  if (a.same_as(b)) return true;
  if (same_container(a, b)) return equal_items(a, b);
  if (a.kind() != b.kind()) return false;
  return a.is(Kind::dict) ? equal_dicts(a.dict(), b.dict()) : a.is(Kind::undefined);
}

std::partial_ordering order(const Value& a, const Value& b) {
  spend();
  if (a.is_number() && b.is_number()) return order_numbers(a, b);
  if (a.is_string() && b.is_string()) {
    spend_on_bytes(std::min(a.text().size(), b.text().size()));
    return a.view() <=> b.view();  // UTF-8 sorts as its code points do.
  }
  if (same_container(a, b) && (a.is(Kind::list) || a.is_tuple())) {
    return order_items(a.items(), b.items());
  }
  a.require_defined();
  b.require_defined();
  fail("values of types '{}' and '{}' have no order", a.type_name(), b.type_name());
}

Values sorted(const Values& items, const Values& keys, bool descending) {
  MeteredVector<size_t> positions(items.size());
  std::iota(positions.begin(), positions.end(), 0);
  std::stable_sort(positions.begin(), positions.end(), [&](size_t a, size_t b) {
    return std::is_lt(descending ? order(keys[b], keys[a]) : order(keys[a], keys[b]));
  });
  Values result;
  result.reserve(items.size());
  for (const size_t position : positions) result.push_back(items[position]);
  return result;
}

bool contains(const Value& container, const Value& item) {
  if (container.is_string()) return find_first(container.view(), item.view()) != not_found;
  if (container.is(Kind::dict)) return container.dict().find(item) != nullptr;
  const Iterator next = iterate(container);
  while (const std::optional<Value> candidate = next()) {
    if (equal(*candidate, item)) return true;
  }
  return false;
}

bool is_hashable(const Value& value) {
  if (!value.is_tuple())
    return !value.is(Kind::list) && !value.is(Kind::dict) && !value.is_dict_view();
  spend(value.items().size());
  return std::all_of(value.items().begin(), value.items().end(), is_hashable);
}

}  // namespace caravan::jinja
