#include "sample/grammar/recognizer.h"

#include <algorithm>
#include <unordered_set>

namespace caravan::grammar {

/// Follows forks, calls and returns to the items that read a byte or end the text.
class Recognizer::Closure {
 public:
  explicit Closure(Recognizer& owner) : owner_(owner), nodes_(owner.network_->nodes) {}

  Items of(Items items) && {
    open_ = std::move(items);
    spread(true);
    // By rank, so that a rule's callers are all known before it starts.
    while (!calls_.empty()) {
      auto call = calls_.extract(calls_.begin());
      open_.push_back({call.key().second, owner_.frames_.number(std::move(call.mapped()))});
      // Rules that end without reading were stepped over at their calls.
      spread(false);
    }
    return std::move(found_);
  }

 private:
  using Kind = Network::Node::Kind;

  void spread(bool may_return) {
    while (!open_.empty()) {
      // This keeps `seen_` to about a million items, or 40 MB.
      owner_.effort_.spend(1 + seen_.size() / 80'000);
      const Item item = open_.back();
      open_.pop_back();
      const Network::Node& node = nodes_[item.place];
      if (node.kind == Kind::never) continue;
      if (!seen_.insert(uint64_t{item.place} << 32 | item.frame).second) continue;
      if (node.kind == Kind::fork) {
        open_.insert(open_.end(), {{node.next, item.frame}, {node.other, item.frame}});
      } else if (node.kind == Kind::call) {
        call(node, item.frame);
      } else if (node.reads() || item.frame == 0) {
        found_.push_back(item);
      } else if (may_return) {
        append_frame(item.frame, open_);
      }
    }
  }

  void call(const Network::Node& node, uint32_t frame) {
    const Network::Node& rule = nodes_[node.other];
    Items& callers = calls_[{rule.rank, node.other}];
    // A last call returns straight to its rule's callers, so right recursion stays flat.
    if (ends_rule(node.next) && frame != 0) {
      append_frame(frame, callers);
    } else {
      callers.push_back({node.next, frame});
    }
    if (rule.may_be_empty) open_.push_back({node.next, frame});
  }

  bool ends_rule(Place place) const {
    // Groups leave short chains of forks with one way.
    for (int hops = 0; hops < 8; ++hops) {
      if (nodes_[place].kind != Kind::fork || nodes_[place].other != Network::never) break;
      place = nodes_[place].next;
    }
    return place == Network::end;
  }

  void append_frame(uint32_t frame, Items& items) {
    const Items& callers = owner_.frames_[frame];
    owner_.effort_.spend(callers.size());
    items.insert(items.end(), callers.begin(), callers.end());
  }

  Recognizer& owner_;
  const std::vector<Network::Node>& nodes_;
  Items open_;
  Items found_;
  std::unordered_set<uint64_t> seen_;
  std::map<std::pair<uint32_t, Place>, Items> calls_;
};

uint32_t Recognizer::ItemSets::number(Items items) {
  std::sort(items.begin(), items.end());
  items.erase(std::unique(items.begin(), items.end()), items.end());
  const auto [entry, is_new] = numbers_.try_emplace(std::move(items), sets_.size());
  if (is_new) {
    sets_.push_back(&entry->first);
    item_count_ += entry->first.size();
  }
  return entry->second;
}

Recognizer::Recognizer(Grammar grammar)
    : grammar_(std::move(grammar)),
      network_(&grammar_.network()),
      classes_(network_->byte_class.back() + 1),
      moves_(2 * classes_, rejected) {
  renew_effort();
}

void Recognizer::renew_effort() {
  effort_ = Effort(8'000'000,
                   "the grammar allows too many readings of one text to follow. Make its "
                   "alternatives begin differently, and do not repeat what may be empty.");
}

Recognizer::State Recognizer::start() {
  return state_of(Closure(*this).of({{network_->start, 0}}));
}

Recognizer::State Recognizer::after(State state, std::string_view text, bool special) {
  for (size_t i = 0; i < text.size() && state != rejected; ++i) {
    state = after(state, static_cast<uint8_t>(text[i]), special);
  }
  return state;
}

bool Recognizer::is_complete(State state) const {
  return state != rejected && states_[state].front().place == Network::end;
}

Recognizer::State Recognizer::learn_move(size_t slot, State state, uint8_t byte, bool special) {
  Items moved;
  effort_.spend(1 + states_[state].size() / 16);
  for (const Item& item : states_[state]) {
    const Network::Node& node = network_->nodes[item.place];
    const bool reads = special ? node.kind == Network::Node::Kind::marker : node.reads();
    if (reads && node.low <= byte && byte <= node.high) moved.push_back({node.next, item.frame});
  }
  const State next = moved.empty() ? rejected : state_of(Closure(*this).of(std::move(moved)));
  return moves_[slot] = next;
}

Recognizer::State Recognizer::state_of(Items items) {
  const State state = states_.number(std::move(items));
  effort_.spend(states_.size() * 2 * classes_ - moves_.size());
  moves_.resize(states_.size() * 2 * classes_, unknown);
  return state;
}

size_t Recognizer::bytes_held() const {
  constexpr size_t set_overhead = 96;
  return moves_.size() * sizeof(State) + (states_.size() + frames_.size()) * set_overhead +
         (states_.item_count() + frames_.item_count()) * sizeof(Item);
}

bool Recognizer::is_crowded() const { return bytes_held() > mebibytes(2).count + 2 * bytes_kept_; }

Recognizer::State Recognizer::forget_all_but(State state) {
  // A frame names only earlier ones, so one pass down finds those in use and one up renumbers them.
  std::vector<uint32_t> numbers(frames_.size());
  const auto mark = [&](const Items& items) {
    for (const Item& item : items) numbers[item.frame] = 1;
  };
  const auto renumbered = [&](Items items) {
    for (Item& item : items) item.frame = numbers[item.frame];
    return items;
  };
  mark(states_[state]);
  for (uint32_t frame = frames_.size() - 1; frame > 0; --frame) {
    if (numbers[frame] != 0) mark(frames_[frame]);
  }
  numbers[0] = 0;
  ItemSets frames;
  for (uint32_t frame = 1; frame < frames_.size(); ++frame) {
    if (numbers[frame] != 0) numbers[frame] = frames.number(renumbered(frames_[frame]));
  }
  Items items = renumbered(states_[state]);
  frames_ = std::move(frames);
  states_ = {};
  moves_.assign(2 * classes_, rejected);
  bytes_kept_ = bytes_held();
  if (bytes_kept_ > mebibytes(32).count) {
    fail("the answer has too many open readings under this grammar. Make it less ambiguous.");
  }
  return state_of(std::move(items));
}

}  // namespace caravan::grammar
