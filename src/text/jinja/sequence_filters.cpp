// The filters over the items of something iterable.

#include <algorithm>

#include "base/error.h"
#include "base/mix.h"
#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/compare.h"
#include "text/jinja/operators.h"
#include "text/jinja/repr.h"
#include "text/jinja/strings.h"

namespace caravan::jinja {
namespace {

/// What the argument `attribute` picks out of an item: "function.name", 0, or None for all of it.
class ItemKey {
 public:
  explicit ItemKey(const Value& attribute, bool case_sensitive = true, Value fallback = nullptr)
      : case_sensitive_(case_sensitive), fallback_(std::move(fallback)) {
    if (attribute.is_string()) {
      for (const Value& part : split(attribute, ".", -1, Side::left))
        path_.push_back(key_named(part.view()));
    } else if (!attribute.is(Kind::none)) {
      path_.push_back(attribute);
    }
  }

  Value operator()(Value item) const {
    for (const Value& step : path_) {
      spend();
      item = get_item(item, step);
      if (item.is(Kind::undefined) && !fallback_.is(Kind::none)) item = fallback_;
    }
    return item.is_string() && !case_sensitive_ ? call_method(item, "lower") : item;
  }

  Values of_each(Values items) const {
    for (Value& item : items) item = (*this)(item);
    return items;
  }

 private:
  bool case_sensitive_;
  Value fallback_;
  Values path_;
};

Value no_item() { return Value::undefined("there is no item: the sequence is empty"); }

Value list_filter(const Value& value) { return collect(value); }
Value first_filter(const Value& value) { return iterate(value)().value_or(no_item()); }

Value last_filter(const Value& value) {
  if (length_of(value) == 0) return no_item();
  if (value.has_items()) return value.items().back();
  return value.is_string() ? get_item(value, -1) : collect(value).back();
}

// The same request must give the same prompt, so the choice depends on the length alone.
Value random_filter(const Value& value) {
  const size_t length = length_of(value);
  return length == 0 ? no_item() : get_item(value, mix64(length) % length);
}

Value items_filter(const Value& value) {
  return generate(value.is(Kind::undefined) ? Values()
                                            : view_of(value.dict(), Kind::dict_items).items());
}

Value reverse_filter(const Value& value) {
  if (value.is_string()) return get_slice(value, nullptr, nullptr, -1);
  Values items = collect(value);
  std::reverse(items.begin(), items.end());
  return value.is(Kind::object) ? Value(std::move(items)) : generate(std::move(items));
}

Value join_filter(const Value& value, const Arguments& arguments) {
  const auto [separator, attribute] = arguments.bind({{"d", ""}, {"attribute", nullptr}});
  Values parts = ItemKey(attribute).of_each(collect(value));
  for (Value& part : parts) part = to_string_value(part);
  return join(parts, to_text(separator));
}

Value sum_filter(const Value& value, const Arguments& arguments) {
  auto [attribute, sum] = arguments.bind({{"attribute", nullptr}, {"start", 0}});
  if (sum.is_string()) sum.reject("a number or a list");
  for (const Value& item : ItemKey(attribute).of_each(collect(value)))
    sum = operate(Operator::add, sum, item);
  return sum;
}

template <Operator better>
Value extreme_filter(const Value& value, const Arguments& arguments) {
  const auto [case_sensitive, attribute] =
      arguments.bind({{"case_sensitive", false}, {"attribute", nullptr}});
  const Values items = collect(value);
  const Values keys = ItemKey(attribute, case_sensitive.truthy()).of_each(items);
  size_t best = 0;
  for (size_t i = 1; i < keys.size(); ++i) {
    if (operate(better, keys[i], keys[best]).truthy()) best = i;
  }
  return items.empty() ? no_item() : items[best];
}

Value sort_filter(const Value& value, const Arguments& arguments) {
  const auto [descending, case_sensitive, attribute] =
      arguments.bind({{"reverse", false}, {"case_sensitive", false}, {"attribute", nullptr}});
  MeteredVector<ItemKey> columns;
  for (const Value& name :
       attribute.is_string() ? split(attribute, ",", -1, Side::left) : Values{attribute}) {
    columns.emplace_back(name, case_sensitive.truthy());
  }
  const Values items = collect(value);
  Values keys;
  for (const Value& item : items) {
    Values key;
    for (const ItemKey& column : columns) key.push_back(column(item));
    keys.emplace_back(std::move(key));
  }
  return sorted(items, keys, descending.truthy());
}

Value dictsort_filter(const Value& value, const Arguments& arguments) {
  const auto [case_sensitive, by, descending] =
      arguments.bind({{"case_sensitive", false}, {"by", "key"}, {"reverse", false}});
  if (by.view() != "key" && by.view() != "value")
    fail("the filter 'dictsort' sorts by 'key' or 'value'");
  const Values pairs = view_of(value.dict(), Kind::dict_items).items();
  const ItemKey key(by.view() == "key" ? 0 : 1, case_sensitive.truthy());
  return sorted(pairs, key.of_each(pairs), descending.truthy());
}

Value unique_filter(const Value& value, const Arguments& arguments) {
  const auto [case_sensitive, attribute] =
      arguments.bind({{"case_sensitive", false}, {"attribute", nullptr}});
  const ItemKey key_of(attribute, case_sensitive.truthy());
  Dict firsts;
  for (const Value& item : collect(value)) {
    const Value key = key_of(item);
    if (firsts.find(key) == nullptr) firsts.set(key, item);
  }
  return generate(view_of(firsts, Kind::dict_values).items());
}

Value groupby_filter(const Value& value, const Arguments& arguments) {
  const auto [attribute, fallback, case_sensitive] =
      arguments.bind({{"attribute"}, {"default", nullptr}, {"case_sensitive", false}});
  const ItemKey key_of(attribute, case_sensitive.truthy(), fallback);
  const ItemKey name_of(attribute, true, fallback);
  Values items = collect(value);
  items = sorted(items, key_of.of_each(items));
  Values groups;
  for (auto first = items.begin(); first != items.end();) {
    const Value key = key_of(*first);
    const auto end = std::find_if(first + 1, items.end(),
                                  [&](const Value& item) { return !equal(key_of(item), key); });
    groups.push_back(Value::pair(name_of(*first), Values(first, end), Kind::group));
    first = end;
  }
  return groups;
}

Values items_between(const Values& items, int64_t begin, int64_t end) {
  return {items.begin() + static_cast<ptrdiff_t>(begin),
          items.begin() + static_cast<ptrdiff_t>(end)};
}

int64_t positive_count(const Value& count) {
  if (count.integer() <= 0)
    fail("found the count {} where a positive one is needed", count.integer());
  return count.integer();
}

Value batch_filter(const Value& value, const Arguments& arguments) {
  const auto [given_size, filler] = arguments.bind({{"linecount"}, {"fill_with", nullptr}});
  const int64_t size = positive_count(given_size);
  const Values items = collect(value);
  Values batches;
  for (int64_t begin = 0; begin < std::ssize(items); begin += size) {
    Values batch = items_between(items, begin, std::min<int64_t>(begin + size, std::ssize(items)));
    while (!filler.is(Kind::none) && std::ssize(batch) < size) batch.push_back(filler);
    batches.emplace_back(std::move(batch));
  }
  return generate(std::move(batches));
}

Value slice_filter(const Value& value, const Arguments& arguments) {
  const auto [given_count, filler] = arguments.bind({{"slices"}, {"fill_with", nullptr}});
  const int64_t count = positive_count(given_count);
  const Values items = collect(value);
  Values slices;
  for (int64_t i = 0, begin = 0; i < count; ++i) {
    const bool longer = i < std::ssize(items) % count;
    const int64_t end = begin + std::ssize(items) / count + (longer ? 1 : 0);
    Values slice = items_between(items, std::exchange(begin, end), end);
    if (!longer && !filler.is(Kind::none)) slice.push_back(filler);
    slices.emplace_back(std::move(slice));
  }
  return generate(std::move(slices));
}

using ItemRule = std::function<std::optional<Value>(const Value& item)>;

/// Yields what the rule gives for each item. As in Jinja nothing happens until an item is wanted,
/// and a false value such as None counts as empty.
Value generate_lazily(const Value& value, const Arguments& arguments,
                      ItemRule (*rule_for)(const Arguments&)) {
  auto next = [value, arguments, rule_for, source = Iterator(), rule = ItemRule()]() mutable {
    std::optional<Value> result;
    if (!value.truthy()) return result;
    if (!source) {
      rule = rule_for(arguments);
      source = iterate(value);
    }
    while (!result) {
      const std::optional<Value> item = source();
      if (!item) break;
      result = rule(*item);
    }
    return result;
  };
  return make_generator(std::move(next), std::max(value.nesting(), arguments.nesting()));
}

/// The filter or test that the first argument names, given the other arguments.
ItemRule builtin_rule(const Arguments& arguments, const Builtin* (*find)(std::string_view)) {
  return [find, rest = arguments.after(1), name = arguments.positional[0]](const Value& item) {
    const Builtin* builtin = find(name.view());
    if (builtin == nullptr) fail_unknown_builtin(name.view());
    return builtin->apply(item, rest);
  };
}

ItemRule mapping_rule(const Arguments& arguments) {
  if (!arguments.positional.empty()) return builtin_rule(arguments, find_filter);
  const auto [attribute, fallback] = arguments.bind({{"attribute"}, {"default", nullptr}});
  return ItemKey(attribute, true, fallback);
}

Value map_filter(const Value& value, const Arguments& arguments) {
  return generate_lazily(value, arguments, mapping_rule);
}

enum class Keep : uint8_t { passing, failing };
enum class Judge : uint8_t { item, attribute };

template <Keep keep, Judge judge>
ItemRule selection_rule(const Arguments& arguments) {
  const Arguments rest = arguments.after(judge == Judge::attribute ? 1 : 0);
  const ItemKey key_of(judge == Judge::attribute ? arguments.positional[0] : nullptr);
  const ItemRule test = rest.positional.empty() ? ItemKey(nullptr) : builtin_rule(rest, find_test);
  return [key_of, test](const Value& item) {
    const bool passes = test(key_of(item))->truthy();
    return passes == (keep == Keep::passing) ? std::optional(item) : std::nullopt;
  };
}

template <Keep keep, Judge judge>
Value selection_filter(const Value& value, const Arguments& arguments) {
  return generate_lazily(value, arguments, selection_rule<keep, judge>);
}

}  // namespace

Builtins sequence_filters() {
  static constexpr Builtin table[] = {
      {"batch", batch_filter},
      {"count", without_arguments<length_of>},
      {"dictsort", dictsort_filter},
      {"first", without_arguments<first_filter>},
      {"groupby", groupby_filter},
      {"items", without_arguments<items_filter>},
      {"join", join_filter},
      {"last", without_arguments<last_filter>},
      {"length", without_arguments<length_of>},
      {"list", without_arguments<list_filter>},
      {"map", map_filter},
      {"max", extreme_filter<Operator::greater>},
      {"min", extreme_filter<Operator::less>},
      {"random", without_arguments<random_filter>},
      {"reject", selection_filter<Keep::failing, Judge::item>},
      {"rejectattr", selection_filter<Keep::failing, Judge::attribute>},
      {"reverse", without_arguments<reverse_filter>},
      {"select", selection_filter<Keep::passing, Judge::item>},
      {"selectattr", selection_filter<Keep::passing, Judge::attribute>},
      {"slice", slice_filter},
      {"sort", sort_filter},
      {"sum", sum_filter},
      {"unique", unique_filter},
  };
  return table;
}

}  // namespace caravan::jinja
