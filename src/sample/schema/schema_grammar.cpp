#include <algorithm>
#include <set>
#include <utility>

#include "sample/schema/cases.h"
#include "sample/schema/json_text.h"
#include "sample/schema/negation.h"
#include "sample/schema/numbers.h"

namespace caravan::grammar {
namespace {

// Larger upper bounds are lowered to these, as each count is a state.
constexpr uint32_t longest_counted_string = 16384;
constexpr uint32_t longest_counted_pattern = 1024;
constexpr uint32_t most_counted_items = 4096;

Counts capped(Counts counts, uint32_t cap) {
  if (counts.is_bounded()) counts.most = std::min(counts.most, std::max(counts.least, cap));
  return counts;
}

// Writes a rule for each list of schemas that some value must satisfy.
class SchemaCompiler {
 public:
  explicit SchemaCompiler(SchemaStore& store) : store_(store), finder_(store), text_(out_) {}

  Grammar compile(const Schema* root) && {
    const Place start = value({root});
    while (!waiting_.empty()) {
      const Schemas schemas = std::move(waiting_.back());
      waiting_.pop_back();
      Place any = Network::never;
      for (const Case& one : cases_of(schemas)) any = out_.either(any, value_in(one));
      out_.define(rules_.at(schemas), any);
    }
    return std::move(out_).finish(start,
                                  "no value can be written that satisfies the JSON Schema. Look "
                                  "for keywords that contradict each other.");
  }

 private:
  static constexpr Place end = Network::end;
  static constexpr Place never = Network::never;

  Place value(const Schemas& schemas) {
    store_.effort.spend(4 + schemas.size() * (1 + schemas.size() / 32));
    Schemas distinct;
    for (const Schema* schema : schemas) {
      if (schema->kinds == 0) return never;
      if (std::ranges::count(distinct, schema) == 0) distinct.push_back(schema);
    }
    const auto [entry, is_new] = rules_.try_emplace(distinct);
    if (is_new) {
      entry->second = out_.later();
      waiting_.push_back(std::move(distinct));
    }
    return entry->second;
  }

  std::vector<Case> cases_of(const Schemas& schemas) {
    std::vector<Case> cases = finder_.cases_of(schemas);
    for (const Case& one : cases) {
      for (const Schema* schema : one.members) {
        for (const auto& [kinds, keyword] : schema->refusals) {
          if ((kinds & one.kinds) != 0)
            refuse_keyword(schema->path, keyword, "remove it, and check it afterwards");
        }
      }
    }
    return cases;
  }

  Place value_in(const Case& one) {
    Place any = never;
    const auto has = [&](Kinds kinds) { return (one.kinds & kinds) != 0; };
    if (has(kind::null)) any = out_.either(any, out_.text("null", end));
    if (has(kind::yes)) any = out_.either(any, out_.text("true", end));
    if (has(kind::no)) any = out_.either(any, out_.text("false", end));
    if (has(kind::number)) any = out_.either(any, number(one));
    if (has(kind::string)) any = out_.either(any, string(one));
    if (has(kind::array)) any = out_.either(any, out_.text("[", text_.gap(items(one))));
    if (has(kind::object)) any = out_.either(any, out_.text("{", text_.gap(members(one))));
    return any;
  }

  void narrow(std::optional<Automaton>& set, const Automaton& by) {
    store_.effort.spend(by.states.size());
    set = set ? combine(*set, SetOperation::both, by, store_.effort) : by;
  }

  Place number(const Case& one) {
    const bool integers = (one.kinds & kind::integer) != 0;
    const bool fractions = (one.kinds & kind::fraction) != 0;
    std::optional<Automaton> set;
    bool is_listed = false;
    for (const Schema* schema : one.members) {
      for (const Automaton& numbers : schema->numbers) narrow(set, numbers);
      if (schema->number_spellings.empty()) continue;
      std::vector<std::string> spellings = schema->number_spellings;
      std::erase_if(spellings, [&](const std::string& each) {
        return each.find('.') == std::string::npos ? !integers : !fractions;
      });
      narrow(set, Automaton::of_words(spellings, store_.effort));
      is_listed = true;
    }
    if (!set && integers && fractions) return text_.any_number(end);
    if (!is_listed) narrow(set, writable_numbers(integers, fractions));
    return out_.follow(*set, end);
  }

  // Nothing if only their lengths matter.
  std::optional<Automaton> strings_in(const Case& one, std::optional<Automaton> set) {
    for (const Schema* schema : one.members) {
      if (schema->strings) narrow(set, *schema->strings);
      if (schema->format) narrow(set, *schema->format);
    }
    const Counts length = capped(one.counts(&Schema::length), longest_counted_pattern);
    if (set && (length.least > 0 || length.is_bounded())) {
      narrow(set, Automaton::of_lengths(length.least, length.most, store_.effort));
    }
    return set;
  }

  Place string(const Case& one) {
    if (const std::optional<Automaton> set = strings_in(one, std::nullopt))
      return text_.string(*set, end);
    const Counts length = capped(one.counts(&Schema::length), longest_counted_string);
    return text_.string(length.least, length.most, end);
  }

  Place closing(std::string_view bracket, bool is_empty) {
    const Place place = out_.text(bracket, end);
    return is_empty ? place : text_.gap(place);
  }

  Place element(Place rule, bool is_first, Place next) {
    const Place place = out_.call(rule, next);
    return is_first ? place : text_.comma(place);
  }

  // A place for each number of items so far, and of those that "contains" wants.
  Place items(const Case& one) {
    const Counts count = capped(one.counts(&Schema::item_count), most_counted_items);
    const Schema* seeker = nullptr;
    uint32_t last = std::max(count.least, 1U);
    for (const Schema* schema : one.members) {
      last = std::max<uint32_t>(last, schema->prefix_items.size());
      if (schema->contains == nullptr) continue;
      if (seeker != nullptr) refuse_keyword(schema->path, "contains", "an array may have only one");
      seeker = schema;
    }
    if (count.is_bounded()) last = count.most;
    const Counts wanted = seeker != nullptr ? seeker->contains_count : Counts{};
    const uint64_t width = uint64_t{wanted.is_bounded() ? wanted.most : wanted.least} + 1;
    store_.effort.spend(10 * std::min<uint64_t>(width * (last + 1), UINT32_MAX));
    std::vector<Place> table(width * (last + 1));
    for (Place& place : table) place = out_.later();

    for (uint32_t i = 0; i <= last; ++i) {
      const Place* after = &table[width * std::min(i + 1, last)];
      const auto [plain, sought] =
          i < count.most ? item_rules(one.item(i), seeker) : std::pair(never, never);
      for (uint32_t found = 0; found < width; ++found) {
        Place any = i >= count.least && found >= wanted.least ? closing("]", i == 0) : never;
        any = out_.either(any, element(plain, i == 0, after[found]));
        if (found + 1 < width) any = out_.either(any, element(sought, i == 0, after[found + 1]));
        out_.define(table[width * i + found], any);
      }
    }
    return table[0];
  }

  // For an item that does not count for "contains", and for one that does.
  std::pair<Place, Place> item_rules(Schemas item, const Schema* seeker) {
    if (seeker == nullptr) return {value(item), never};
    Schemas sought = item;
    sought.push_back(seeker->contains);
    if (seeker->contains_count.is_bounded()) {
      const Schema*& other = not_contained_[seeker];
      if (other == nullptr) other = deferred_negation(seeker->contains, store_);
      item.push_back(other);
    }
    return {value(item), value(sought)};
  }

  struct Names {
    std::vector<std::string> listed;  ///< In the order in which they are written.
    std::set<std::string> required;
    std::optional<Automaton> allowed;
    bool others_wanted = true;
  };

  Names names_in(const Case& one) {
    Names names;
    std::set<std::string> seen;
    const auto list = [&](const std::vector<std::string>& more) {
      for (const std::string& name : more) {
        store_.effort.spend(10 + name.size());
        if (seen.insert(name).second) names.listed.push_back(name);
      }
    };
    bool speaks_of_others = false;
    for (const Schema* schema : one.members) {
      list(schema->property_order);
      names.required.insert(schema->required.begin(), schema->required.end());
      if (schema->lists_properties) names.others_wanted = false;
      speaks_of_others |=
          schema->additional_properties != nullptr || !schema->pattern_properties.empty();
      if (schema->property_names != nullptr)
        narrow(names.allowed, strings_satisfying(schema->property_names));
    }
    for (const Schema* schema : one.members) list(schema->required);
    names.others_wanted |= speaks_of_others;
    return names;
  }

  Automaton strings_satisfying(const Schema* schema) {
    Automaton all;
    for (const Case& one : cases_of({schema})) {
      if ((one.kinds & kind::string) == 0) continue;
      all = combine(all, SetOperation::either, *strings_in(one, Automaton::any_text()),
                    store_.effort);
    }
    return all;
  }

  // The listed properties in their order, then others. `after[n]` goes on once n are written.
  Place members(const Case& one) {
    const Names names = names_in(one);
    const Counts count = capped(one.counts(&Schema::property_count), most_counted_items);
    // Two others could have the same name, so only one counts towards the least.
    if (count.least > names.listed.size() + 1) {
      refuse_keyword(one.members[0]->path, "minProperties",
                     "list at least that many properties, less one");
    }
    const bool has_others = (names.others_wanted || count.least > names.listed.size()) &&
                            names.required.size() < count.most;
    const Place other = has_others ? other_member(one, names) : never;
    const Place further = element(other, false, end);
    const uint32_t listed = names.listed.size();
    const uint32_t last =
        count.is_bounded() ? std::min(count.most, listed) : std::max(count.least, 1U);
    store_.effort.spend(uint64_t{4} * (last + 1) * (listed + 1));

    std::vector<Place> after(last + 1);
    for (uint32_t n = 0; n <= last; ++n) {
      after[n] = n >= count.least ? closing("}", n == 0) : never;
      if (other == never || n + 1 < count.least || n >= count.most) continue;
      const uint32_t room = count.is_bounded() ? count.most - n - 1 : Grammar::unbounded;
      after[n] = out_.either(
          after[n], element(other, n == 0, out_.repeat(further, 0, room, closing("}", false))));
    }
    for (uint32_t i = listed; i-- > 0;) {
      const std::string& name = names.listed[i];
      const bool is_allowed = !names.allowed || names.allowed->accepts(name);
      const Place rule = is_allowed ? value(one.property(name, store_.effort)) : never;
      const Place member = text_.string(name, text_.colon(out_.call(rule, end)));
      for (uint32_t n = 0; n <= std::min(i, last); ++n) {
        const Place written =
            n < count.most ? element(member, n == 0, after[std::min(n + 1, last)]) : never;
        after[n] = names.required.contains(name) ? written : out_.either(written, after[n]);
      }
    }
    return after[0];
  }

  // A property that is not listed. The patterns cut the names into parts, each with its schemas.
  Place other_member(const Case& one, const Names& names) {
    struct Part {
      Automaton names;
      Schemas schemas;
      bool is_matched = false;
    };
    const auto is_closed = [](const Schema* schema) {
      return schema->pattern_properties.empty() && schema->additional_properties != nullptr &&
             schema->additional_properties->kinds == 0;
    };
    if (std::ranges::any_of(one.members, is_closed)) return never;
    Effort& effort = store_.effort;
    std::vector<Part> parts{
        {combine(names.allowed.value_or(Automaton::any_text()), SetOperation::only_first,
                 Automaton::of_words(names.listed, effort), effort)}};
    for (const Schema* schema : one.members) {
      for (const auto& [pattern, matched_schema] : schema->pattern_properties) {
        for (size_t i = parts.size(); i-- > 0;) {
          Part matched{combine(parts[i].names, SetOperation::both, pattern, effort),
                       parts[i].schemas, true};
          if (matched.names.is_empty()) continue;
          matched.schemas.push_back(matched_schema);
          parts[i].names = combine(parts[i].names, SetOperation::only_first, pattern, effort);
          parts.push_back(std::move(matched));
        }
      }
      for (Part& part : parts) {
        if (!std::exchange(part.is_matched, false) && schema->additional_properties != nullptr) {
          part.schemas.push_back(schema->additional_properties);
        }
      }
    }
    Place any = never;
    for (const Part& part : parts) {
      const Place rest = text_.colon(out_.call(value(part.schemas), end));
      if (rest != never) any = out_.either(any, text_.string(part.names, rest));
    }
    return any;
  }

  SchemaStore& store_;
  CaseFinder finder_;
  NetworkBuilder out_;
  JsonText text_;
  std::map<Schemas, Place> rules_;
  std::vector<Schemas> waiting_;
  std::map<const Schema*, const Schema*> not_contained_;
};

}  // namespace
}  // namespace caravan::grammar

namespace caravan {

Grammar Grammar::json_schema(const Json& schema) {
  grammar::SchemaStore store;
  const grammar::Schema* root = grammar::read_schema(schema, store);
  return grammar::SchemaCompiler(store).compile(root);
}

Grammar Grammar::json_object() {
  grammar::SchemaStore store;
  const grammar::Schema* root = &store.add("#", grammar::kind::object);
  return grammar::SchemaCompiler(store).compile(root);
}

}  // namespace caravan
