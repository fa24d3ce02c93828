#include "sample/schema/references.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>

#include "base/utf8.h"
#include "text/encoding/spelling.h"

namespace caravan::grammar {
namespace {

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = text[i];
    if (byte == '%' && i + 2 < text.size()) {
      const char* end = &text[i + 2] + 1;
      uint8_t code = 0;
      if (std::from_chars(&text[i + 1], end, code, 16).ptr == end) {
        byte = code;
        i += 2;
      }
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

// In the order of RFC 6901, by which ~01 is ~1.
std::string unescaped_step(std::string_view spelled) {
  std::string with_slashes;
  append_replaced(with_slashes, spelled, "~1", "/");
  std::string step;
  append_replaced(step, with_slashes, "~0", "~");
  return step;
}

const Json* element_named(const Json& array, const std::string& step) {
  size_t index = SIZE_MAX;
  const char* end = step.data() + step.size();
  const bool is_number = std::from_chars(step.data(), end, index).ptr == end;
  return is_number && index < array.size() ? &array[index] : nullptr;
}

// The longest chain that starts here.
uint32_t chain_height(const Schema* schema, uint32_t depth,
                      std::map<const Schema*, uint32_t>& heights) {
  const auto known = heights.find(schema);
  if (depth + (known == heights.end() ? 0 : known->second) > max_grammar_nesting) {
    refuse_keyword(schema->path, "$ref",
                   fmt::format("it leads back to itself, or through over {} schemas, without "
                               "entering a property or an item",
                               max_grammar_nesting));
  }
  if (known != heights.end()) return known->second;
  uint32_t highest = 0;
  const auto measure = [&](const Schemas& list) {
    for (const Schema* each : list) {
      highest = std::max(highest, 1 + chain_height(each, depth + 1, heights));
    }
  };
  measure(schema->all_of);
  measure(schema->none_of);
  std::ranges::for_each(schema->any_of, measure);
  std::ranges::for_each(schema->one_of, measure);
  return heights[schema] = highest;
}

}  // namespace

const Json& SchemaReferences::target(std::string_view reference, const std::string& path) {
  has_references_ = true;
  const std::string document(reference.substr(0, reference.find('#')));
  const Json* id = member(root_, "$id");
  if (!document.empty() && (id == nullptr || (*id != document && *id != document + "#"))) {
    refuse_keyword(path, "$ref",
                   "only places in this schema (#/...) are followed; copy the other into $defs");
  }
  reference.remove_prefix(std::min(document.size() + 1, reference.size()));
  const std::string place = percent_decoded(reference);
  const Json* found = place.empty() || place[0] == '/' ? pointed_at(place) : anchored(place);
  if (found == nullptr) {
    refuse_keyword(
        path, "$ref",
        fmt::format("there is nothing at #{}; define it in the root's $defs", printable(place)));
  }
  return *found;
}

void SchemaReferences::check_ids() const {
  if (!has_references_ || !inner_id_) return;
  refuse_keyword(*inner_id_, "$id", "only the root may have one where $ref is used; remove it");
}

const Json* SchemaReferences::member(const Json& object, std::string_view name) {
  if (!object.is_object()) return nullptr;
  const auto [entry, is_new] = members_.try_emplace(&object);
  Names& names = entry->second;
  if (is_new) {
    effort_.spend(20 * object.size());
    for (const auto& [key, value] : object.get_ref<const Json::object_t&>()) names[key] = &value;
  }
  const auto found = names.find(name);
  return found == names.end() ? nullptr : found->second;
}

const Json* SchemaReferences::pointed_at(std::string_view pointer) {
  const Json* place = &root_;
  while (!pointer.empty()) {
    const std::string_view spelled = pointer.substr(1, pointer.find('/', 1) - 1);
    pointer.remove_prefix(1 + spelled.size());
    const std::string step = unescaped_step(spelled);
    place = place->is_array() ? element_named(*place, step) : member(*place, step);
    if (place == nullptr) return nullptr;
    // Under "properties", that name has a schema for its value.
    const Json* id = member(*place, "$id");
    if (id != nullptr && id->is_string()) inner_id_ = printable(step);
  }
  return place;
}

const Json* SchemaReferences::anchored(std::string_view anchor) {
  const Json* definitions = member(root_, "$defs");
  if (definitions == nullptr) return nullptr;
  if (!anchors_) {
    anchors_.emplace();
    for (const Json& each : *definitions) {
      const Json* name = member(each, "$anchor");
      if (name != nullptr && name->is_string()) {
        anchors_->emplace(name->get_ref<const std::string&>(), &each);
      }
    }
  }
  const auto found = anchors_->find(anchor);
  return found == anchors_->end() ? nullptr : found->second;
}

void check_chains(const SchemaStore& store) {
  std::map<const Schema*, uint32_t> heights;
  for (const Schema& schema : store.all()) chain_height(&schema, 0, heights);
}

}  // namespace caravan::grammar
