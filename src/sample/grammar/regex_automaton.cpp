#include "sample/grammar/regex_automaton.h"

#include <algorithm>
#include <map>
#include <utility>

namespace caravan::grammar {
namespace {

// The subset construction.
class Determinizer {
 public:
  Determinizer(RegexGraph graph, Effort& effort)
      : graph_(std::move(graph)), effort_(effort), seen_in_(graph_.nodes.size()) {}

  Automaton run() && {
    // The start has no entry in `numbers_`: only there does ^ hold.
    const Subset start = closure({graph_.start}, true, false);
    subsets_.push_back(&start);
    Automaton automaton;
    automaton.states.clear();
    while (automaton.states.size() < subsets_.size()) {
      const size_t number = automaton.states.size();
      automaton.states.push_back(state_of(*subsets_[number], number == 0));
    }
    return automaton;
  }

 private:
  using Kind = RegexGraph::Node::Kind;
  using Subset = std::vector<uint32_t>;

  Automaton::State state_of(const Subset& subset, bool is_start) {
    Automaton::State state;
    state.accepts = std::ranges::binary_search(closure(subset, is_start, true), graph_.goal);
    const std::vector<char32_t> cuts = range_cuts(subset);
    for (size_t i = 0; i + 1 < cuts.size(); ++i) {
      effort_.spend(subset.size());
      Subset moved;
      for (const uint32_t place : subset) {
        const RegexGraph::Node& node = graph_.nodes[place];
        if (node.kind == Kind::character && graph_.sets[node.set].contains(cuts[i])) {
          moved.push_back(node.next);
        }
      }
      if (moved.empty()) continue;
      const auto [entry, is_new] =
          numbers_.try_emplace(closure(std::move(moved), false, false), subsets_.size());
      if (is_new) subsets_.push_back(&entry->first);
      effort_.spend(Automaton::edge_effort + (is_new ? Automaton::state_effort : 0));
      state.add_edge({cuts[i], cuts[i + 1] - 1}, entry->second);
    }
    return state;
  }

  // Between two cuts, all characters move alike.
  std::vector<char32_t> range_cuts(const Subset& subset) {
    std::vector<char32_t> cuts;
    for (const uint32_t place : subset) {
      if (graph_.nodes[place].kind != Kind::character) continue;
      for (const CharacterRange& range : graph_.sets[graph_.nodes[place].set].ranges()) {
        effort_.spend(2);
        cuts.insert(cuts.end(), {range.first, range.last + 1});
      }
    }
    std::sort(cuts.begin(), cuts.end());
    cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
    return cuts;
  }

  Subset closure(Subset open, bool at_start, bool at_end) {
    Subset found;
    ++round_;
    while (!open.empty()) {
      effort_.spend(1);
      const uint32_t place = open.back();
      open.pop_back();
      if (place == RegexGraph::nowhere || std::exchange(seen_in_[place], round_) == round_)
        continue;
      const RegexGraph::Node& node = graph_.nodes[place];
      const bool waits = node.kind == Kind::character || (node.kind == Kind::text_end && !at_end);
      if (waits || place == graph_.goal) {
        found.push_back(place);
      } else if (node.kind != Kind::text_start || at_start) {
        open.insert(open.end(), {node.next, node.other});
      }
    }
    std::sort(found.begin(), found.end());
    return found;
  }

  RegexGraph graph_;
  Effort& effort_;
  std::vector<uint32_t> seen_in_;
  uint32_t round_ = 0;
  std::map<Subset, uint32_t> numbers_;
  std::vector<const Subset*> subsets_;
};

}  // namespace

Automaton regex_automaton(std::string_view pattern, Effort& effort, RegexScope scope,
                          std::string what) {
  return Determinizer(parse_regex(pattern, scope, std::move(what), effort), effort).run();
}

}  // namespace caravan::grammar
