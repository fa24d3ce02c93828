#include <bit>

#include "base/mix.h"
#include "text/jinja/compare.h"
#include "text/jinja/value.h"

namespace caravan::jinja {
namespace {

// Messages and schemas have a handful of keys, for which a scan is faster than a hash.
constexpr size_t most_unindexed_entries = 8;

uint64_t hash_of_name(std::string_view name) {
  spend_on_bytes(name.size());
  return std::hash<std::string_view>()(name);
}

/// Equal values, such as 1, 1.0 and True, have equal hashes.
uint64_t hash_of(const Value& key) {
  spend();
  if (key.is_string()) return hash_of_name(key.view());
  if (key.is_number()) return mix64(std::bit_cast<uint64_t>(key.real() + 0.0));
  uint64_t hash = 0;
  if (key.has_items()) {
    for (const Value& item : key.items()) hash = mix64(hash ^ hash_of(item));
  }
  return hash;
}

}  // namespace

const Value* Dict::find(const Value& key) const {
  const size_t position = position_of(key);
  return position < size() ? &entries_[position].value : nullptr;
}

const Value* Dict::find_name(std::string_view name) const {
  spend_on_bytes(name.size());
  const size_t position =
      position_of([&] { return hash_of_name(name); },
                  [&](const Value& key) { return key.is_string() && key.view() == name; });
  return position < size() ? &entries_[position].value : nullptr;
}

void Dict::set(Value key, Value value) {
  if (const size_t position = position_of(key); position < size()) {
    entries_[position].value = std::move(value);
    return;
  }
  entries_.push_back({std::move(key), std::move(value)});
  if (size() <= most_unindexed_entries) return;
  if (2 * size() <= slots_.size()) {
    index(size() - 1);
    return;
  }
  slots_.assign(4 * size(), 0);
  for (size_t position = 0; position < size(); ++position) index(position);
}

size_t Dict::position_of(FunctionRef<uint64_t()> hash,
                         FunctionRef<bool(const Value&)> matches) const {
  if (slots_.empty()) {
    size_t position = 0;
    while (position < size() && !matches(entries_[position].key)) ++position;
    return position;
  }
  for (size_t slot = hash() % slots_.size(); slots_[slot] != 0; slot = (slot + 1) % slots_.size()) {
    spend();
    if (matches(entries_[slots_[slot] - 1].key)) return slots_[slot] - 1;
  }
  return size();
}

size_t Dict::position_of(const Value& key) const {
  if (!is_hashable(key)) key.reject("a hashable key");
  return position_of([&] { return hash_of(key); },
                     [&](const Value& other) { return equal(key, other); });
}

void Dict::index(size_t position) {
  size_t slot = hash_of(entries_[position].key) % slots_.size();
  for (; slots_[slot] != 0; slot = (slot + 1) % slots_.size()) spend();
  slots_[slot] = static_cast<uint32_t>(position + 1);
}

}  // namespace caravan::jinja
