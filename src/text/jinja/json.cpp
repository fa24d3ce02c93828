#include "text/jinja/json.h"

#include <nlohmann/json.hpp>

#include <cmath>

#include "base/error.h"
#include "base/utf8.h"
#include "text/jinja/access.h"
#include "text/jinja/arguments.h"
#include "text/jinja/compare.h"
#include "text/jinja/repr.h"
#include "text/jinja/strings.h"
#include "text/json_escape.h"

namespace caravan::jinja {
namespace {

void append_json_character(std::string& out, char32_t code, bool ensure_ascii) {
  if (!needs_json_escape(code) && (code < 0x7F || !ensure_ascii)) return append_utf8(out, code);
  const std::string escape = json_escape(code);
  spend(escape.size() / 3);
  out += escape;
}

std::string json_scalar(const Value& value) {
  if (value.is(Kind::none)) return "null";
  if (value.is(Kind::boolean)) return value.truthy() ? "true" : "false";
  if (!value.is_number()) value.reject("something that JSON can hold");
  if (std::isnan(value.real())) return "NaN";
  if (std::isinf(value.real())) return value.real() > 0 ? "Infinity" : "-Infinity";
  return std::string(repr(value).view());
}

struct JsonWriter {
  bool ensure_ascii = false;
  bool sort_keys = false;
  std::optional<Text> indent;
  Text comma{", "};
  Text colon{": "};
  Text out;

  void write(const Value& value, int64_t depth) {
    spend();
    if (value.is_string()) {
      write_string(value.text());
    } else if (value.is(Kind::dict)) {
      write_all("{}", entries_of(value.dict()), depth,
                [&](const Value& entry) { write_entry(entry.items(), depth + 1); });
    } else if (value.is(Kind::list) || value.is_tuple()) {
      write_all("[]", value.items(), depth, [&](const Value& item) { write(item, depth + 1); });
    } else {
      out += json_scalar(value);
    }
  }

  Values entries_of(const Dict& dict) const {
    Values entries = view_of(dict, Kind::dict_items).items();
    return sort_keys ? sorted(entries, entries) : entries;
  }

  void write_entry(const Values& entry, int64_t depth) {
    write_string(entry[0].is_string() ? entry[0].text() : Text(json_scalar(entry[0])));
    out += colon;
    write(entry[1], depth);
  }

  void write_string(const Text& text) {
    out += "\"";
    out += text.rewritten([&](Character character, std::string& piece) {
      append_json_character(piece, character.code, ensure_ascii);
    });
    out += "\"";
  }

  void write_all(std::string_view brackets, const Values& items, int64_t depth,
                 FunctionRef<void(const Value&)> write_item) {
    out += brackets.substr(0, 1);
    for (const Value& item : items) {
      if (&item != items.data()) out += comma;
      start_line(depth + 1);
      write_item(item);
    }
    if (!items.empty()) start_line(depth);
    out += brackets.substr(1);
  }

  void start_line(int64_t depth) {
    if (!indent) return;
    out += "\n";
    out.append_repeated(*indent, depth);
  }
};

}  // namespace

Value from_json(const Json& json, Author author) {
  if (json.is_string()) return Text(repair_utf8(json.get_ref<const std::string&>()), author);
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_unsigned()) return Value::from_unsigned(json.get<uint64_t>());
  if (json.is_number_integer()) return json.get<int64_t>();
  if (json.is_number_float()) return json.get<double>();
  if (json.is_array()) {
    Values items;
    items.reserve(json.size());
    for (const Json& item : json) items.push_back(from_json(item, author));
    return items;
  }
  if (!json.is_object()) return nullptr;
  Dict dict;
  for (const auto& [key, value] : json.get_ref<const Json::object_t&>()) {
    dict.set(Text(repair_utf8(key), author), from_json(value, author));
  }
  return dict;
}

Value to_json(const Value& value, const Arguments& arguments) {
  const auto [ensure_ascii, indent, separators, sort_keys] =
      arguments.bind({{"ensure_ascii", false},
                      {"indent", nullptr},
                      {"separators", nullptr},
                      {"sort_keys", false}});
  JsonWriter writer{ensure_ascii.truthy(), sort_keys.truthy()};
  if (!indent.is(Kind::none)) {
    writer.indent = indentation(indent);
    writer.comma = Text(",");
  }
  if (!separators.is(Kind::none)) {
    const Values pair = unpack(separators, 2);
    writer.comma = Text(pair[0].text());
    writer.colon = Text(pair[1].text());
  }
  writer.write(value, 0);
  return std::move(writer.out);
}

}  // namespace caravan::jinja
