#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/function_ref.h"
#include "sample/grammar/automaton.h"
#include "sample/grammar/grammar.h"
#include "sample/grammar/network.h"

namespace caravan::grammar {

/// Builds a Network from its end: each function returns the place that matches its part and goes on
/// at `next`.
class NetworkBuilder {
 public:
  using Kind = Network::Node::Kind;
  using Speller = FunctionRef<Place(const CharacterSet& set, Place next)>;

  NetworkBuilder();

  Place bytes(uint8_t low, uint8_t high, Place next, Kind kind = Kind::byte);
  Place text(std::string_view text, Place next, Kind kind = Kind::byte);
  /// One of them, in UTF-8.
  Place character(const CharacterSet& set, Place next);
  /// A text that the automaton accepts.
  Place follow(const Automaton& automaton, Place next, Speller spell);
  Place follow(const Automaton& automaton, Place next);
  Place either(Place a, Place b);
  Place call(Place rule, Place next);
  /// `most` may be `Grammar::unbounded`.
  Place repeat(Place rule, uint32_t least, uint32_t most, Place next);
  /// A copy of a whole grammar, as a rule.
  Place include(const Grammar& grammar);

  /// A place that matches nothing until it is defined.
  Place later();
  void define(Place place, Place meaning) { network_.nodes[place].next = meaning; }
  void name(Place rule, std::string name) { names_[rule] = std::move(name); }

  /// Fails on left recursion, and with `if_empty` if no text matches.
  Grammar finish(Place start, std::string_view if_empty) &&;

 private:
  Place add(Network::Node node);
  Place utf8_range(CharacterRange range, Place next);

  Network network_;
  std::map<Place, std::string> names_;
};

}  // namespace caravan::grammar
