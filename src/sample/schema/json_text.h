#pragma once

#include <map>

#include "sample/grammar/network_builder.h"

namespace caravan::grammar {

/// How JSON's punctuation, numbers and strings are spelled. White space is bounded, so that a weak
/// model cannot lose itself in it.
class JsonText {
 public:
  explicit JsonText(NetworkBuilder& out);

  /// Nothing, a space, or a line feed and indentation.
  Place gap(Place next) { return out_.call(gap_, next); }
  Place comma(Place next) { return out_.text(",", gap(next)); }
  Place colon(Place next) { return out_.text(":", out_.either(out_.text(" ", next), next)); }
  Place any_number(Place next) { return out_.call(number_, next); }

  /// Lengths are in characters, however they are escaped.
  Place string(uint32_t least, uint32_t most, Place next);
  /// In these, only what must be is escaped.
  Place string(const Automaton& texts, Place next);
  Place string(std::string_view text, Place next);

 private:
  Place character(const CharacterSet& set, Place next);
  Place spell(const CharacterSet& set, Place next);

  NetworkBuilder& out_;
  Place gap_;
  Place number_;
  Place any_character_;
  std::map<std::vector<CharacterRange>, Place> character_rules_;
  std::map<std::pair<uint32_t, uint32_t>, Place> string_rules_;
};

}  // namespace caravan::grammar
