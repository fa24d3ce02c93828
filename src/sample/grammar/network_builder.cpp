#include "sample/grammar/network_builder.h"

#include "base/utf8.h"
#include "sample/grammar/network_analysis.h"

namespace caravan::grammar {

NetworkBuilder::NetworkBuilder() { network_.nodes = {{Kind::end}, {Kind::never}}; }

Place NetworkBuilder::add(Network::Node node) {
  if (network_.nodes.size() >= max_grammar_nodes) {
    fail("the grammar needs more than {} states. Shorten it, or use smaller counts and lengths.",
         max_grammar_nodes);
  }
  network_.nodes.push_back(node);
  return network_.nodes.size() - 1;
}

Place NetworkBuilder::bytes(uint8_t low, uint8_t high, Place next, Kind kind) {
  if (next == Network::never) return next;
  return add({.kind = kind, .low = low, .high = high, .next = next});
}

Place NetworkBuilder::text(std::string_view text, Place next, Kind kind) {
  for (size_t i = text.size(); i-- > 0;) next = bytes(text[i], text[i], next, kind);
  return next;
}

// Splits the range until its encodings are all the combinations of a range for each byte.
Place NetworkBuilder::utf8_range(CharacterRange range, Place next) {
  const auto split_after = [&](char32_t middle) {
    const Place lower = utf8_range({range.first, middle}, next);
    return either(lower, utf8_range({middle + 1, range.last}, next));
  };
  for (const char32_t longest : {0x7FU, 0x7FFU, 0xFFFFU}) {
    if (range.first <= longest && longest < range.last) return split_after(longest);
  }
  for (const char32_t tail : {0x3FU, 0xFFFU, 0x3FFFFU}) {
    if (range.last < 0x80 || (range.first | tail) == (range.last | tail)) break;
    if ((range.first & tail) != 0) return split_after(range.first | tail);
    if ((range.last & tail) != tail) return split_after((range.last & ~tail) - 1);
  }
  std::string low;
  std::string high;
  append_utf8(low, range.first);
  append_utf8(high, range.last);
  for (size_t i = low.size(); i-- > 0;) next = bytes(low[i], high[i], next);
  return next;
}

Place NetworkBuilder::character(const CharacterSet& set, Place next) {
  const CharacterSet encodable = set.without({surrogates});
  Place any = Network::never;
  for (const CharacterRange& range : encodable.ranges()) any = either(any, utf8_range(range, next));
  return any;
}

Place NetworkBuilder::follow(const Automaton& automaton, Place next, Speller spell) {
  const Place first = network_.nodes.size();
  for (size_t i = 0; i < automaton.states.size(); ++i) later();
  for (uint32_t i = 0; i < automaton.states.size(); ++i) {
    std::map<uint32_t, std::vector<CharacterRange>> ways;
    for (const Automaton::Edge& edge : automaton.states[i].edges) ways[edge.to].push_back(edge.on);
    Place any = automaton.states[i].accepts ? next : Network::never;
    for (auto& [to, ranges] : ways)
      any = either(any, spell(CharacterSet(std::move(ranges)), first + to));
    define(first + i, any);
  }
  return first;
}

Place NetworkBuilder::follow(const Automaton& automaton, Place next) {
  return follow(automaton, next,
                [this](const CharacterSet& set, Place to) { return character(set, to); });
}

Place NetworkBuilder::either(Place a, Place b) {
  if (a == Network::never) return b;
  if (b == Network::never) return a;
  return add({.kind = Kind::fork, .next = a, .other = b});
}

Place NetworkBuilder::call(Place rule, Place next) {
  if (rule == Network::never || next == Network::never) return Network::never;
  return add({.kind = Kind::call, .next = next, .other = rule});
}

Place NetworkBuilder::repeat(Place rule, uint32_t least, uint32_t most, Place next) {
  if (least > most) return Network::never;
  if (rule == Network::never || next == Network::never) return least == 0 ? next : Network::never;
  Place rest = next;
  if (most == Grammar::unbounded) {
    rest = later();
    define(rest, either(call(rule, rest), next));
  } else {
    for (uint32_t i = least; i < most; ++i) rest = either(call(rule, rest), next);
  }
  for (uint32_t i = 0; i < least; ++i) rest = call(rule, rest);
  return rest;
}

Place NetworkBuilder::include(const Grammar& grammar) {
  const Place offset = network_.nodes.size();
  const auto moved = [offset](Place place) {
    return place <= Network::never ? place : place + offset;
  };
  for (Network::Node node : grammar.network().nodes) {
    node.next = moved(node.next);
    node.other = moved(node.other);
    add(node);
  }
  return moved(grammar.network().start);
}

Place NetworkBuilder::later() { return add({Kind::fork}); }

Grammar NetworkBuilder::finish(Place start, std::string_view if_empty) && {
  network_.start = start;
  mark_ends(network_);
  if (network_.nodes[start].kind == Kind::never) fail("{}", if_empty);
  rank_rules(network_, names_);
  classify_bytes(network_);
  network_.nodes.shrink_to_fit();
  return Grammar(std::make_shared<const Network>(std::move(network_)));
}

}  // namespace caravan::grammar
