#include "sample/grammar/automaton.h"

#include <algorithm>
#include <map>

#include "base/utf8.h"

namespace caravan::grammar {
namespace {

constexpr uint32_t no_state = UINT32_MAX;

struct Move {
  uint32_t to;
  char32_t last;  ///< The characters up to this one move alike.
};

Move move_on(const Automaton& automaton, uint32_t state, char32_t character) {
  if (state == no_state) return {no_state, last_character};
  const std::vector<Automaton::Edge>& edges = automaton.states[state].edges;
  const auto edge = std::partition_point(
      edges.begin(), edges.end(), [&](const Automaton::Edge& e) { return e.on.last < character; });
  if (edge == edges.end()) return {no_state, last_character};
  return edge->on.first <= character ? Move{edge->to, edge->on.last}
                                     : Move{no_state, edge->on.first - 1};
}

bool holds(bool a, SetOperation operation, bool b) {
  if (operation == SetOperation::either) return a || b;
  return a && b == (operation == SetOperation::both);
}

}  // namespace

void Automaton::State::add_edge(CharacterRange on, uint32_t to) {
  if (!edges.empty() && edges.back().to == to && edges.back().on.last + 1 == on.first) {
    edges.back().on.last = on.last;
  } else {
    edges.push_back({on, to});
  }
}

Automaton Automaton::any_text() {
  Automaton automaton;
  automaton.states[0].accepts = true;
  automaton.states[0].add_edge({0, last_character}, 0);
  return automaton;
}

Automaton Automaton::of_words(std::span<const std::string> words, Effort& effort) {
  // UTF-8 sorts as its characters do, so a word can only share each state's last edge.
  std::vector<std::string> sorted;
  for (const std::string& word : words) sorted.push_back(repair_utf8(word));
  std::sort(sorted.begin(), sorted.end());
  Automaton tree;
  for (std::string_view rest : sorted) {
    effort.spend(1 + rest.size());
    uint32_t state = 0;
    while (!rest.empty()) {
      const Utf8Character character = first_character(rest);
      rest.remove_prefix(character.length);
      if (move_on(tree, state, character.code).to == no_state) {
        effort.spend(state_effort);
        tree.states[state].add_edge({character.code, character.code}, tree.states.size());
        tree.states.emplace_back();
      }
      state = tree.states[state].edges.back().to;
    }
    tree.states[state].accepts = true;
  }
  return tree;
}

Automaton Automaton::of_lengths(uint32_t least, uint32_t most, Effort& effort) {
  const uint32_t last = most == UINT32_MAX ? least : most;
  effort.spend(uint64_t{last} * state_effort);
  Automaton counter;
  counter.states.resize(last + 1);
  for (uint32_t length = 0; length <= last; ++length) {
    State& state = counter.states[length];
    state.accepts = length >= least;
    if (length < most) state.add_edge({0, last_character}, std::min(length + 1, last));
  }
  return counter;
}

bool Automaton::is_empty() const { return std::ranges::none_of(states, &State::accepts); }

bool Automaton::accepts(std::string_view text) const {
  uint32_t state = 0;
  while (!text.empty() && state != no_state) {
    const Utf8Character character = first_character(text);
    text.remove_prefix(character.length);
    state = move_on(*this, state, character.code).to;
  }
  return state != no_state && states[state].accepts;
}

Automaton combine(const Automaton& a, SetOperation operation, const Automaton& b, Effort& effort) {
  using Pair = std::pair<uint32_t, uint32_t>;
  std::vector<Pair> pairs{{0, 0}};
  std::map<Pair, uint32_t> numbers{{pairs[0], 0}};
  Automaton product;
  product.states.clear();
  effort.spend(Automaton::state_effort);
  while (product.states.size() < pairs.size()) {
    const auto [in_a, in_b] = pairs[product.states.size()];
    Automaton::State& state = product.states.emplace_back();
    state.accepts = holds(in_a != no_state && a.states[in_a].accepts, operation,
                          in_b != no_state && b.states[in_b].accepts);
    for (char32_t first = 0, last = 0; first <= last_character; first = last + 1) {
      effort.spend(2);
      const Move by_a = move_on(a, in_a, first);
      const Move by_b = move_on(b, in_b, first);
      last = std::min(by_a.last, by_b.last);
      const bool a_lives = by_a.to != no_state;
      if (!holds(a_lives, operation, by_b.to != no_state) && !holds(a_lives, operation, false))
        continue;
      const auto [entry, is_new] = numbers.try_emplace({by_a.to, by_b.to}, pairs.size());
      if (is_new) pairs.push_back(entry->first);
      effort.spend(Automaton::edge_effort + (is_new ? Automaton::state_effort : 0));
      state.add_edge({first, last}, entry->second);
    }
  }
  return product;
}

}  // namespace caravan::grammar
