#pragma once

#include <map>
#include <vector>

#include "sample/grammar/grammar.h"
#include "sample/grammar/limits.h"
#include "sample/grammar/network.h"

namespace caravan::grammar {

/// Reads bytes by a grammar, as a deterministic automaton whose states are made when first reached.
///
/// A state is a set of Earley items. Calls of one rule at one point of the text share a frame, so
/// ambiguity costs polynomial time. Equal frames and states are one, so that whatever a state has
/// been found to allow serves again.
class Recognizer {
 public:
  using State = uint32_t;
  static constexpr State rejected = 0;

  explicit Recognizer(Grammar grammar);

  State start();
  /// `special`: the byte is part of a special token.
  State after(State state, uint8_t byte, bool special = false) {
    const size_t slot =
        (size_t{state} * 2 + (special ? 1 : 0)) * classes_ + network_->byte_class[byte];
    return moves_[slot] != unknown ? moves_[slot] : learn_move(slot, state, byte, special);
  }
  State after(State state, std::string_view text, bool special = false);
  bool is_complete(State state) const;

  /// Renews the allowance of work, beyond which `after` fails. Call it for each token.
  void renew_effort();
  /// Whether so much has been learnt that it is time to forget.
  bool is_crowded() const;
  /// Forgets all other states, and returns this one's new number.
  State forget_all_but(State state);

 private:
  static constexpr State unknown = UINT32_MAX;

  struct Item {
    Place place;
    uint32_t frame;  ///< The items that go on once this one's rule ends; 0 ends the text.
    auto operator<=>(const Item&) const = default;
  };
  using Items = std::vector<Item>;

  /// Numbers sets of items, from 0 for the empty one.
  class ItemSets {
   public:
    ItemSets() { number({}); }
    uint32_t number(Items items);
    const Items& operator[](uint32_t number) const { return *sets_[number]; }
    size_t size() const { return sets_.size(); }
    size_t item_count() const { return item_count_; }

   private:
    std::map<Items, uint32_t> numbers_;
    std::vector<const Items*> sets_;
    size_t item_count_ = 0;
  };
  class Closure;

  State learn_move(size_t slot, State state, uint8_t byte, bool special);
  State state_of(Items items);
  size_t bytes_held() const;

  Grammar grammar_;
  const Network* network_;
  size_t classes_;
  ItemSets frames_;
  ItemSets states_;
  std::vector<State> moves_;
  size_t bytes_kept_ = 0;
  Effort effort_;
};

}  // namespace caravan::grammar
