// The filters for HTML and URLs.

#include "base/error.h"
#include "base/utf8.h"
#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/repr.h"
#include "text/jinja/strings.h"
#include "text/jinja/unicode.h"

namespace caravan::jinja {
namespace {

Value safe_filter(const Value& value) { return {to_text(value), Kind::markup}; }
Value forceescape_filter(const Value& value) { return to_markup(to_text(value)); }

Text without_spans(const Text& text, std::string_view opening, std::string_view closing) {
  Text result;
  size_t copied = 0;
  while (true) {
    const size_t begin = find_first(text.view(), opening, copied);
    const size_t end = begin == not_found ? not_found : find_first(text.view(), closing, begin);
    if (end == not_found) break;
    result.append(text, copied, begin);
    copied = end + closing.size();
  }
  result.append(text, copied, text.size());
  return result;
}

Value striptags_filter(const Value& value) {
  static constexpr std::pair<std::string_view, std::string_view> entities[] = {
      {"&lt;", "<"},  {"&gt;", ">"},   {"&quot;", "\""},     {"&#34;", "\""},
      {"&#39;", "'"}, {"&apos;", "'"}, {"&nbsp;", "\u00A0"}, {"&amp;", "&"}};
  const Value bare = without_spans(without_spans(to_text(value), "<!--", "-->"), "<", ">");
  Text text = join(split(bare, nullptr, -1, Side::left), Text(" "));
  for (const auto& [entity, character] : entities) {
    text = replace(text, entity, Text(character, Author::the_request), -1);
  }
  return text;
}

Text percent_encoded(const Value& value, bool in_query) {
  const Text text = to_text(value);
  return text.rewritten([&](Character character, std::string& out) {
    const char32_t code = character.code;
    const bool plain = (code < 0x80 && is_word_character(code)) || code == '.' || code == '-' ||
                       code == '~' || (code == '/' && !in_query);
    if (plain || (code == ' ' && in_query)) return append_utf8(out, plain ? code : U'+');
    for (size_t at = character.begin; at < character.end; ++at) {
      spend(2);
      out += fmt::format("%{:02X}", static_cast<uint8_t>(text.view()[at]));
    }
  });
}

Value urlencode_filter(const Value& value) {
  if (value.is_string() || !is_iterable(value)) return percent_encoded(value, false);
  Text query;
  for (const Value& item : collect(value.is(Kind::dict) ? call_method(value, "items") : value)) {
    const Values pair = unpack(item, 2);
    if (!query.empty()) query += "&";
    query += percent_encoded(pair[0], true);
    query += "=";
    query += percent_encoded(pair[1], true);
  }
  return query;
}

Value xmlattr_filter(const Value& value, const Arguments& arguments) {
  const bool leading_space = arguments.only({"autospace", true}).truthy();
  Text text;
  for (const Dict::Entry& entry : value.dict()) {
    spend();
    if (entry.value.is(Kind::none) || entry.value.is(Kind::undefined)) continue;
    if (entry.key.view().find_first_of(" \t\n\r\f\v/>=") != not_found) {
      fail("'{}' cannot be the name of an XML attribute", printable(entry.key.view()));
    }
    if (leading_space || !text.empty()) text += " ";
    text += to_markup(entry.key).text();
    text += "=\"";
    text += to_markup(entry.value).text();
    text += "\"";
  }
  return text;
}

}  // namespace

Builtins html_filters() {
  static constexpr Builtin table[] = {
      {"e", without_arguments<to_markup>},
      {"escape", without_arguments<to_markup>},
      {"forceescape", without_arguments<forceescape_filter>},
      {"safe", without_arguments<safe_filter>},
      {"striptags", without_arguments<striptags_filter>},
      {"urlencode", without_arguments<urlencode_filter>},
      {"xmlattr", xmlattr_filter},
  };
  return table;
}

}  // namespace caravan::jinja
