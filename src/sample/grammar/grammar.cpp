#include "sample/grammar/grammar.h"

#include "sample/grammar/network_builder.h"
#include "sample/grammar/recognizer.h"
#include "sample/grammar/regex_automaton.h"

namespace caravan {
namespace {

using grammar::Automaton;
using grammar::Effort;
using grammar::Network;
using grammar::NetworkBuilder;
using grammar::Place;
using grammar::Recognizer;

constexpr std::string_view nothing_matches = "no text matches the grammar. Give it a way to end.";

Grammar grammar_of(const Automaton& automaton, std::string_view if_empty) {
  NetworkBuilder out;
  const Place start = out.follow(automaton, Network::end);
  return std::move(out).finish(start, if_empty);
}

// Knuth, Morris and Pratt's automaton: place `first + i` has just read i bytes of the marker.
Grammar marker_search(std::string_view marker, bool must_find) {
  constexpr size_t longest = 256;
  if (marker.empty() || marker.size() > longest) {
    fail("a closing text has {} bytes, but must have from 1 to {}.", marker.size(), longest);
  }
  std::vector<std::array<uint32_t, 256>> moves(marker.size());
  for (uint32_t i = 0, fallback = 0; i < marker.size(); ++i) {
    const auto byte = static_cast<uint8_t>(marker[i]);
    if (i > 0) {
      moves[i] = moves[fallback];
      fallback = moves[fallback][byte];
    }
    moves[i][byte] = i + 1;
  }
  NetworkBuilder out;
  const Place first = out.later();
  for (size_t i = 0; i < marker.size(); ++i) out.later();
  if (must_find) out.define(first + marker.size(), Network::end);
  for (uint32_t i = 0; i < marker.size(); ++i) {
    Place any = must_find ? Network::never : Network::end;
    for (uint32_t low = 0, high = 0; low < 256; low = ++high) {
      while (high < 255 && moves[i][high + 1] == moves[i][low]) ++high;
      any = out.either(any,
                       out.bytes(low, high, first + moves[i][low], NetworkBuilder::Kind::marker));
    }
    out.define(first + i, any);
  }
  return std::move(out).finish(first, nothing_matches);
}

}  // namespace

Grammar Grammar::regex(std::string_view pattern) {
  Effort effort;
  return grammar_of(grammar::regex_automaton(pattern, effort),
                    "no text matches the regular expression. Check its ^, $ and [sets].");
}

Grammar Grammar::choices(std::span<const std::string> texts) {
  Effort effort;
  return grammar_of(Automaton::of_words(texts, effort), "the list of choices is empty. Add one.");
}

Grammar Grammar::literal(std::string_view text) {
  NetworkBuilder out;
  const Place start = out.text(text, Network::end, NetworkBuilder::Kind::marker);
  return std::move(out).finish(start, nothing_matches);
}

Grammar Grammar::text_until(std::string_view closing) { return marker_search(closing, true); }

Grammar Grammar::text_without(std::string_view marker) { return marker_search(marker, false); }

Grammar Grammar::white_space(uint32_t most) { return regex("[ \t\n]").repeated(0, most); }

Grammar Grammar::sequence(std::span<const Grammar> parts) {
  NetworkBuilder out;
  Place start = Network::end;
  for (size_t i = parts.size(); i-- > 0;) start = out.call(out.include(parts[i]), start);
  return std::move(out).finish(start, nothing_matches);
}

Grammar Grammar::any_of(std::span<const Grammar> alternatives) {
  NetworkBuilder out;
  Place start = Network::never;
  for (const Grammar& alternative : alternatives)
    start = out.either(start, out.include(alternative));
  return std::move(out).finish(start, nothing_matches);
}

Grammar Grammar::repeated(uint32_t least, uint32_t most) const {
  NetworkBuilder out;
  const Place start = out.repeat(out.include(*this), least, most, Network::end);
  return std::move(out).finish(start, nothing_matches);
}

bool Grammar::matches(std::string_view text) const {
  Recognizer recognizer(*this);
  Recognizer::State state = recognizer.start();
  for (size_t i = 0; i < text.size() && state != Recognizer::rejected; ++i) {
    if (recognizer.is_crowded()) state = recognizer.forget_all_but(state);
    recognizer.renew_effort();
    state = recognizer.after(state, static_cast<uint8_t>(text[i]));
  }
  return recognizer.is_complete(state);
}

}  // namespace caravan
