#include "sample/schema/json_text.h"

#include "sample/grammar/regex_automaton.h"
#include "text/json_escape.h"

namespace caravan::grammar {
namespace {

Place pattern_rule(NetworkBuilder& out, std::string_view pattern) {
  Effort effort;
  return out.follow(regex_automaton(pattern, effort), Network::end);
}

}  // namespace

JsonText::JsonText(NetworkBuilder& out)
    : out_(out),
      gap_(pattern_rule(out, R"(| |\n[ \t]{0,32})")),
      number_(pattern_rule(out, R"(-?(0|[1-9]\d{0,18})(\.\d{1,18})?([eE][+-]?\d{1,2})?)")),
      // Half a surrogate pair is no character.
      any_character_(pattern_rule(
          out, R"([^"\\\x00-\x1F]|\\["\\/bfnrt]|\\u([0-9a-cA-CefEF][0-9a-fA-F]|[dD][0-7]|)"
               R"([dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F])[0-9a-fA-F]{2})")) {}

Place JsonText::string(uint32_t least, uint32_t most, Place next) {
  const auto [entry, is_new] = string_rules_.try_emplace({least, most});
  if (is_new) {
    entry->second =
        out_.text("\"", out_.repeat(any_character_, least, most, out_.text("\"", Network::end)));
  }
  return out_.call(entry->second, next);
}

Place JsonText::string(const Automaton& texts, Place next) {
  const auto speller = [this](const CharacterSet& set, Place to) { return character(set, to); };
  return out_.text("\"", out_.follow(texts, out_.text("\"", next), speller));
}

Place JsonText::string(std::string_view text, Place next) {
  return out_.text('"' + escaped_for_json(text) + '"', next);
}

Place JsonText::character(const CharacterSet& set, Place next) {
  const std::vector<CharacterRange>& ranges = set.ranges();
  if (ranges.size() == 1 && ranges[0].first >= 0x20 && ranges[0].last < 0x80)
    return spell(set, next);
  const auto [entry, is_new] = character_rules_.try_emplace(ranges);
  if (is_new) entry->second = spell(set, Network::end);
  return out_.call(entry->second, next);
}

Place JsonText::spell(const CharacterSet& set, Place next) {
  static const CharacterSet escaped{{0, 0x1F}, {'"', '"'}, {'\\', '\\'}};
  Place any = out_.character(set.without(escaped), next);
  for (const CharacterRange& range : escaped.ranges()) {
    for (char32_t code = range.first; code <= range.last; ++code) {
      if (set.contains(code)) any = out_.either(any, out_.text(json_escape(code), next));
    }
  }
  return any;
}

}  // namespace caravan::grammar
