#include "sample/schema/cases.h"

#include <algorithm>
#include <utility>

#include "sample/schema/negation.h"

namespace caravan::grammar {
namespace {

// How far into required properties a contradiction is sought.
constexpr uint32_t proof_depth = 2;

}  // namespace

Counts Case::counts(Counts Schema::*member) const {
  Counts all;
  for (const Schema* schema : members) {
    all = {std::max(all.least, (schema->*member).least),
           std::min(all.most, (schema->*member).most)};
  }
  return all;
}

Schemas Case::item(size_t index) const {
  Schemas all;
  for (const Schema* schema : members) {
    all.push_back(index < schema->prefix_items.size() ? schema->prefix_items[index]
                                                      : schema->items);
  }
  std::erase(all, nullptr);
  return all;
}

std::string_view Case::constant() const {
  for (const Schema* schema : members) {
    if (!schema->constant.empty()) return schema->constant;
  }
  return {};
}

Schemas Case::property(const std::string& name, Effort& effort) const {
  Schemas all;
  for (const Schema* schema : members) {
    effort.spend((4 + name.size() / 4) * (1 + schema->pattern_properties.size()));
    const size_t before = all.size();
    if (const auto listed = schema->properties.find(name); listed != schema->properties.end()) {
      all.push_back(listed->second);
    }
    for (const auto& [pattern, value] : schema->pattern_properties) {
      if (pattern.accepts(name)) all.push_back(value);
    }
    if (all.size() == before) all.push_back(schema->additional_properties);
  }
  std::erase(all, nullptr);
  return all;
}

std::vector<Case> CaseFinder::cases_of(const Schemas& schemas) {
  std::vector<Case> cases;
  std::vector<OpenCase> waiting(1);
  add(waiting[0], schemas);
  while (!waiting.empty()) {
    OpenCase open = std::move(waiting.back());
    waiting.pop_back();
    if (open.so_far.kinds == 0) continue;
    if (open.choices.empty()) {
      cases.push_back(std::move(open.so_far));
      continue;
    }
    if (is_surely_empty(open.so_far, proof_depth)) continue;
    const Schemas choice = std::move(open.choices.back());
    open.choices.pop_back();
    size_t size = open.so_far.members.size();
    for (const Schemas& other : open.choices) size += 8 + other.size();
    for (const Schema* alternative : choice) {
      store_.effort.spend(50 + 2 * size);
      add(waiting.emplace_back(open), {alternative});
    }
  }
  return cases;
}

void CaseFinder::add(OpenCase& open, Schemas schemas) {
  while (!schemas.empty()) {
    const size_t first_new = open.so_far.members.size();
    open.so_far = gather(std::move(open.so_far), std::exchange(schemas, {}));
    if (open.so_far.kinds == 0) return;
    for (const Schema* schema : std::span(open.so_far.members).subspan(first_new)) {
      for (const Schema* excluded : schema->none_of) {
        const Schema*& negation = negations_[excluded];
        if (negation == nullptr) negation = negation_of(*excluded, store_);
        schemas.push_back(negation);
      }
      open.choices.insert(open.choices.end(), schema->any_of.begin(), schema->any_of.end());
      for (const Schemas& list : schema->one_of)
        open.choices.push_back(made_exclusive(list, open.so_far));
    }
  }
}

// Follows allOf alone, and so allows at least what the schemas do.
Case CaseFinder::gather(Case start, Schemas schemas) {
  for (size_t i = 0; i < schemas.size(); ++i) {
    store_.effort.spend(4 + start.members.size() / 8);
    const Schema* schema = schemas[i];
    if (std::ranges::count(start.members, schema) > 0) continue;
    start.members.push_back(schema);
    start.kinds &= schema->kinds;
    schemas.insert(schemas.end(), schema->all_of.begin(), schema->all_of.end());
  }
  return start;
}

// For each alternative, the constant that it wants in the place that best tells them apart: the
// value itself, or a required property. Empty for one that wants none there.
std::vector<std::string_view> CaseFinder::tags_of(const Schemas& alternatives,
                                                  const Case& context) {
  using Wishes = std::map<std::string_view, std::vector<size_t>>;
  std::map<std::optional<std::string_view>, Wishes> places;
  for (size_t i = 0; i < alternatives.size(); ++i) {
    const auto note = [&](std::optional<std::string_view> place, std::string_view constant) {
      if (constant.empty()) return;
      store_.effort.spend(40 + constant.size() / 4);
      places[place][constant].push_back(i);
    };
    const Case one = gather(context, {alternatives[i]});
    note(std::nullopt, one.constant());
    if (one.kinds != kind::object) continue;
    for (const Schema* schema : one.members) {
      for (const std::string& name : schema->required) {
        note(name, gather({}, one.property(name, store_.effort)).constant());
      }
    }
  }
  std::vector<std::string_view> tags(alternatives.size());
  const auto best =
      std::ranges::max_element(places, {}, [](const auto& place) { return place.second.size(); });
  if (best == places.end()) return tags;
  for (const auto& [constant, wanting] : best->second) {
    for (const size_t i : wanting) tags[i] = constant;
  }
  return tags;
}

Schemas CaseFinder::made_exclusive(const Schemas& alternatives, const Case& context) {
  // Those whose tags differ cannot overlap, which spares the usual long lists a look at every pair.
  const std::vector<std::string_view> tags = tags_of(alternatives, context);
  std::map<std::string_view, std::vector<size_t>> earlier;
  std::vector<Schema*> exclusive;
  for (size_t i = 0; i < alternatives.size(); ++i) {
    exclusive.push_back(&store_.add(alternatives[i]->path));
    exclusive[i]->all_of = {alternatives[i]};
    const auto part_from = [&](size_t j) {
      if (is_surely_empty(gather(context, {alternatives[i], alternatives[j]}), proof_depth)) return;
      exclusive[i]->none_of.push_back(alternatives[j]);
      exclusive[j]->none_of.push_back(alternatives[i]);
    };
    if (tags[i].empty()) {
      for (size_t j = 0; j < i; ++j) part_from(j);
    } else {
      std::ranges::for_each(earlier[""], part_from);
      std::ranges::for_each(earlier[tags[i]], part_from);
    }
    earlier[tags[i]].push_back(i);
  }
  return {exclusive.begin(), exclusive.end()};
}

bool CaseFinder::have_no_common_text(const std::vector<const Automaton*>& sets) {
  if (sets.size() < 2) return false;
  Automaton common = combine(*sets[0], SetOperation::both, *sets[1], store_.effort);
  for (const Automaton* set : std::span(sets).subspan(2)) {
    common = combine(common, SetOperation::both, *set, store_.effort);
  }
  return common.is_empty();
}

bool CaseFinder::is_surely_empty(const Case& one, uint32_t depth) {
  const auto allows = [&](Kinds kinds, Counts Schema::*member) {
    return (one.kinds & kinds) != 0 && one.counts(member).least <= one.counts(member).most;
  };
  if ((one.kinds & (kind::null | kind::yes | kind::no)) != 0) return false;
  if (allows(kind::array, &Schema::item_count)) return false;
  std::vector<const Automaton*> strings;
  std::vector<const Automaton*> numbers;
  for (const Schema* schema : one.members) {
    if (schema->strings) strings.push_back(&*schema->strings);
    for (const Automaton& set : schema->numbers) numbers.push_back(&set);
  }
  if (allows(kind::string, &Schema::length) && !have_no_common_text(strings)) return false;
  if ((one.kinds & kind::number) != 0 && !have_no_common_text(numbers)) return false;
  if (!allows(kind::object, &Schema::property_count)) return true;
  if (depth == 0) return false;
  for (const Schema* schema : one.members) {
    for (const std::string& name : schema->required) {
      if (is_surely_empty(gather({}, one.property(name, store_.effort)), depth - 1)) return true;
    }
  }
  return false;
}

}  // namespace caravan::grammar
