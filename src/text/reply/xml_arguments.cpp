#include "text/reply/xml_arguments.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/json.h"
#include "text/json_escape.h"
#include "text/reply/scanning.h"

namespace caravan {
namespace {

std::string typed_value(const std::string& text) {
  // The templates print these as Python does, so models learn to.
  const std::string_view word = trim_end(trim_start(text));
  if (word == "True") return "true";
  if (word == "False") return "false";
  if (word == "None") return "null";
  try {
    parse_json(word, "a parameter");
    return std::string(word);
  } catch (const Error&) {
    return '"' + escaped_for_json(text) + '"';
  }
}

}  // namespace

size_t XmlArguments::feed(std::string_view text, std::string& json) {
  size_t used = 0;
  while (used < text.size() && !ended()) {
    const std::string_view rest = text.substr(used);
    if (place_ == Place::value_start) {
      place_ = Place::value;
      used += rest.front() == '\n' ? 1 : 0;
      continue;
    }
    const size_t step = place_ == Place::value ? read_value(rest, json) : read_between(rest, json);
    if (step == 0) break;
    used += step;
  }
  return used;
}

size_t XmlArguments::read_between(std::string_view text, std::string& json) {
  constexpr std::string_view open = "<parameter=";
  const MarkPlace found = find_mark(text, {open, "</function>"});
  if (found.before > 0 || found.mark.empty()) return found.before;
  if (found.mark != open) {
    json += first_ ? "{}" : "}";
    place_ = Place::ended;
    return found.mark.size();
  }
  const size_t end = text.find('>');
  if (end == std::string_view::npos) return 0;
  const std::string_view key = text.substr(open.size(), end - open.size());
  is_text_ = std::ranges::find(text_parameters_, key) != text_parameters_.end();
  json +=
      fmt::format("{}\"{}\": {}", first_ ? "{" : ", ", escaped_for_json(key), is_text_ ? "\"" : "");
  first_ = false;
  place_ = Place::value_start;
  return end + 1;
}

size_t XmlArguments::read_value(std::string_view text, std::string& json) {
  const MarkPlace found = find_mark(text, {"\n</parameter>", "</parameter>"});
  const std::string_view part = text.substr(0, found.before);
  if (is_text_) {
    json += escaped_for_json(part);
  } else {
    value_ += part;
  }
  if (!found.mark.empty()) {
    json += is_text_ ? "\"" : typed_value(std::exchange(value_, {}));
    place_ = Place::between;
  }
  return found.before + found.mark.size();
}

}  // namespace caravan
