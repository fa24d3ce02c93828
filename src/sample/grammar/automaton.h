#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sample/grammar/character_set.h"
#include "sample/grammar/limits.h"

namespace caravan::grammar {

/// A set of texts, as a deterministic automaton over characters. Unlike grammars, these can be
/// intersected and subtracted. State 0 is the start, and leads to all the others.
struct Automaton {
  struct Edge {
    CharacterRange on;
    uint32_t to;
  };
  struct State {
    bool accepts = false;
    std::vector<Edge> edges;  ///< Ascending.

    /// `on` must lie above the edges so far.
    void add_edge(CharacterRange on, uint32_t to);
  };
  /// What these cost in Effort, which so bounds their memory too.
  static constexpr uint32_t state_effort = 40;
  static constexpr uint32_t edge_effort = 6;

  std::vector<State> states{State{}};

  static Automaton any_text();
  static Automaton of_words(std::span<const std::string> words, Effort& effort);
  /// `most` may be UINT32_MAX.
  static Automaton of_lengths(uint32_t least, uint32_t most, Effort& effort);

  bool is_empty() const;
  bool accepts(std::string_view text) const;
};

enum class SetOperation { both, either, only_first };
Automaton combine(const Automaton& a, SetOperation operation, const Automaton& b, Effort& effort);

}  // namespace caravan::grammar
