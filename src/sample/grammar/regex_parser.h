#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sample/grammar/character_set.h"
#include "sample/grammar/limits.h"

namespace caravan::grammar {

/// A regular expression as a nondeterministic automaton.
struct RegexGraph {
  static constexpr uint32_t nowhere = UINT32_MAX;

  struct Node {
    enum class Kind : uint8_t { fork, character, text_start, text_end };
    Kind kind = Kind::fork;
    uint32_t set = 0;
    uint32_t next = nowhere;
    uint32_t other = nowhere;
  };

  std::vector<Node> nodes;
  std::vector<CharacterSet> sets;
  uint32_t start = 0;
  uint32_t goal = 0;
};

enum class RegexScope { whole_text, anywhere };

/// ECMAScript's syntax and meanings, by code point. What needs more than a finite automaton, or
/// Unicode's tables, is refused by name; `what` names the pattern there.
RegexGraph parse_regex(std::string_view pattern, RegexScope scope, std::string what,
                       Effort& effort);

}  // namespace caravan::grammar
