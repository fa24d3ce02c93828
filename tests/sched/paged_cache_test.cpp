#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <deque>
#include <random>
#include <set>

#include "base/mix.h"
#include "sched/scheduler.h"

namespace caravan {
namespace {

using Text = std::vector<TokenId>;

uint32_t first_visible(uint32_t window, uint32_t position) {
  return window == 0 ? 0 : position + 1 - std::min(position + 1, window);
}

// A toy model, by its definition: a position stores a hash of all tokens up to it, and its output
// is a hash of what it sees in each window.
uint64_t defined_output(const Text& text, uint32_t position, std::span<const uint32_t> windows) {
  uint64_t output = 0;
  for (const uint32_t window : windows) {
    uint64_t stored = 0;
    for (uint32_t p = 0; p <= position; ++p) {
      stored = mix64(stored ^ text[p]);
      if (p >= first_visible(window, position)) output = mix64(output ^ stored);
    }
  }
  return output;
}

// The same as nodes would compute it, knowing nothing but their Steps.
class ToyNode {
 public:
  ToyNode(const Capacity& capacity, std::span<const uint32_t> windows)
      : windows_(windows), swap_(capacity.swap_pages) {
    for (const uint32_t window : windows) pools_.emplace_back(capacity.pool_pages(window));
  }

  std::vector<uint64_t> run(const Step& step) {
    for (const PageMove& move : step.moves) {
      std::vector<Page>& pool = pools_.at(move.pool);
      (move.kind == PageMove::Kind::store ? swap_ : pool).at(move.to) =
          (move.kind == PageMove::Kind::fetch ? swap_ : pool).at(move.from);
    }
    std::vector<std::pair<TokenRun, uint32_t>> places;
    for (const TokenRun& run : step.runs) {
      for (uint32_t p = run.first_position; p < run.first_position + run.count; ++p) {
        for (uint32_t pool = 0; pool < pools_.size(); ++pool) {
          const uint64_t before = p == 0 ? 0 : slot(step, run, pool, p - 1);
          slot(step, run, pool, p) = mix64(before ^ step.tokens.at(places.size()));
        }
        places.emplace_back(run, p);
      }
    }
    std::vector<uint64_t> outputs;
    for (const uint32_t token : step.outputs) {
      const auto [run, position] = places.at(token);
      uint64_t& output = outputs.emplace_back();
      for (uint32_t pool = 0; pool < pools_.size(); ++pool) {
        for (uint32_t p = first_visible(windows_[pool], position); p <= position; ++p) {
          output = mix64(output ^ slot(step, run, pool, p));
        }
      }
    }
    return outputs;
  }

 private:
  using Page = std::array<uint64_t, page_positions>;

  uint64_t& slot(const Step& step, const TokenRun& run, uint32_t pool, uint32_t position) {
    const uint32_t page = step.page_table(run, pool)[position / page_positions];
    return pools_[pool].at(page)[position % page_positions];
  }

  std::span<const uint32_t> windows_;
  std::vector<std::vector<Page>> pools_;
  std::vector<Page> swap_;
};

// Calls a Scheduler's methods in any order, and checks that each wanted output comes once and
// right.
class RandomCaller {
 public:
  explicit RandomCaller(uint32_t seed) : random_(seed) {
    if (below(4) > 0) scheduler_.reuse_prefixes();
  }

  void act() {
    const uint32_t id = below(capacity_.sequences);
    const uint32_t choice = below(200);
    if (choice < 50) {
      feed(id);
    } else if (choice < 60) {
      truncate(id);
    } else if (choice < 66) {
      close(id);
    } else if (choice < 67) {
      scheduler_.restart();
      node_ = ToyNode(capacity_, windows_);
      in_flight_.clear();
    } else if (in_flight_.size() >= limits_.steps_in_flight || !submit()) {
      collect();
    }
  }

  void finish() {
    for (int i = 0; i < 100'000 && (submit() || !in_flight_.empty()); ++i) collect();
    for (uint32_t id = 0; id < capacity_.sequences; ++id) {
      EXPECT_TRUE(callers_[id].wanted.empty() && callers_[id].promised.empty());
      close(id);
    }
    EXPECT_EQ(scheduler_.next(), nullptr);
    EXPECT_EQ(scheduler_.pages_in_use(), 0U);
    EXPECT_EQ(scheduler_.status().pages_swapped, 0U);
  }

  SchedulerStatus status() const { return scheduler_.status(); }
  bool has_whole_contexts() const { return capacity_.cache_positions == 0; }
  std::array<uint32_t, 3> moves{};
  uint64_t reused = 0;

 private:
  struct Caller {
    bool open = false;
    Text text;
    std::set<uint32_t> wanted;
    std::set<uint32_t> promised;  // Scheduled at least once.
  };

  uint32_t below(size_t end) { return random_() % end; }

  // Half of the sequences begin like an earlier one.
  void feed(uint32_t id) {
    Text news;
    if (!callers_[id].open) {
      id = static_cast<uint32_t>(scheduler_.open());
      callers_[id].open = true;
      if (below(3) > 0) news = earlier_[below(earlier_.size())];
      if (below(2) > 0) news.resize(below(news.size() + 1));
    }
    Caller& caller = callers_[id];
    for (uint32_t i = below(3) > 0 ? 1 + below(4) : below(60); i > 0; --i) news.push_back(below(3));
    news.resize(std::min(news.size(), capacity_.context - caller.text.size()));
    const uint32_t outputs = std::min<size_t>(news.size(), below(20) == 0 ? 40 : below(4));
    scheduler_.append(SequenceId{id}, news, outputs);
    caller.text.insert(caller.text.end(), news.begin(), news.end());
    caller.wanted.clear();
    for (uint32_t i = 1; i <= outputs; ++i) caller.wanted.insert(caller.text.size() - i);
    earlier_[below(earlier_.size())] = caller.text;
  }

  void truncate(uint32_t id) {
    Caller& caller = callers_[id];
    if (!caller.open) return;
    const size_t most = below(3) == 0 ? caller.text.size() : 8;
    caller.text.resize(caller.text.size() - below(std::min(most, caller.text.size()) + 1));
    scheduler_.truncate(SequenceId{id}, caller.text.size());
    for (std::set<uint32_t>* set : {&caller.wanted, &caller.promised}) {
      set->erase(set->lower_bound(caller.text.size()), set->end());
    }
  }

  void close(uint32_t id) {
    if (!callers_[id].open) return;
    reused += scheduler_.reused(SequenceId{id});
    scheduler_.close(SequenceId{id});
    callers_[id] = {};
  }

  bool submit() {
    const Step* step = scheduler_.next(limits_);
    if (step == nullptr) return false;
    EXPECT_LE(step->tokens.size(), std::min(capacity_.step_tokens, limits_.tokens));
    EXPECT_LE(step->outputs.size(), capacity_.step_outputs);
    EXPECT_LE(step->moves.size(), capacity_.step_moves(windows_.size()));
    for (const PageMove& move : step->moves) ++moves.at(static_cast<size_t>(move.kind));
    for (const OutputOwner owner : scheduler_.owners()) {
      Caller& caller = callers_[static_cast<size_t>(owner.sequence)];
      if (caller.wanted.erase(owner.position) > 0) caller.promised.insert(owner.position);
    }
    in_flight_.push_back(node_.run(*step));
    return true;
  }

  void collect() {
    if (in_flight_.empty()) return;
    for (const uint64_t output : in_flight_.front()) {
      const std::optional<OutputOwner> owner = scheduler_.deliver();
      if (!owner) continue;
      Caller& caller = callers_[static_cast<size_t>(owner->sequence)];
      ASSERT_FALSE(caller.promised.empty());
      ASSERT_EQ(owner->position, caller.promised.extract(caller.promised.begin()).value());
      ASSERT_EQ(output, defined_output(caller.text, owner->position, windows_));
    }
    in_flight_.pop_front();
  }

  std::vector<uint32_t> some_windows() {
    std::vector<uint32_t> windows{0, 2 + below(100)};
    if (below(2) == 0) windows.erase(windows.begin() + below(2));
    return windows;
  }

  std::mt19937 random_;
  const Capacity capacity_{20 + below(250),
                           1 + below(6),
                           1 + below(70),
                           1 + below(6),
                           CacheType::f16,
                           below(4) == 0 ? 0 : 1 + below(400),
                           below(2) == 0 ? 0 : below(40)};
  const std::vector<uint32_t> windows_ = some_windows();
  const StepLimits limits_{1 + below(100), 1 + below(3)};
  Scheduler scheduler_{capacity_, windows_};
  ToyNode node_{capacity_, windows_};
  std::vector<Caller> callers_{capacity_.sequences};
  std::array<Text, 4> earlier_;
  std::deque<std::vector<uint64_t>> in_flight_;
};

TEST(PagedCache, EveryOutputComesOnceAndRightWhateverIsCalled) {
  std::array<uint32_t, 3> moves{};
  uint64_t reused = 0;
  uint64_t recomputations = 0;
  for (uint32_t seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    RandomCaller caller(seed);
    for (int i = 0; i < 1000 && !HasFailure(); ++i) caller.act();
    caller.finish();
    if (caller.has_whole_contexts()) {
      EXPECT_EQ(caller.status().preemptions, 0U);
    }
    for (size_t kind = 0; kind < moves.size(); ++kind) moves[kind] += caller.moves[kind];
    reused += caller.reused;
    recomputations += caller.status().preemptions - caller.status().swaps;
  }
  EXPECT_GT(std::ranges::min(moves), 100U);
  EXPECT_GT(recomputations, 100U);
  EXPECT_GT(reused, 10'000U);
}

Text counting(TokenId first, uint32_t length) {
  Text text(length);
  for (TokenId& token : text) token = first++;
  return text;
}

// Returns the tokens that were computed.
size_t run_all(Scheduler& scheduler) {
  size_t tokens = 0;
  while (const Step* step = scheduler.next()) {
    tokens += step->tokens.size();
    for (size_t i = 0; i < step->outputs.size(); ++i) scheduler.deliver();
  }
  return tokens;
}

size_t cost_of(Scheduler& scheduler, const Text& prompt) {
  const SequenceId id = scheduler.open();
  scheduler.append(id, prompt, 1);
  const size_t tokens = run_all(scheduler);
  scheduler.close(id);
  return tokens;
}

TEST(PagedCache, F38APromptCostsOnlyWhatIsNew) {
  Scheduler scheduler({512, 1, 64, 1, CacheType::f16}, std::array{0U});
  scheduler.reuse_prefixes();
  EXPECT_EQ(cost_of(scheduler, counting(0, 100)), 100U);
  EXPECT_EQ(cost_of(scheduler, counting(0, 100)), 1U);
  EXPECT_EQ(cost_of(scheduler, counting(0, 45)), 1U);
  EXPECT_EQ(cost_of(scheduler, counting(7, 100)), 100U);
  EXPECT_EQ(cost_of(scheduler, counting(0, 512)), 412U);
  EXPECT_EQ(cost_of(scheduler, counting(0, 512)), 1U);
  EXPECT_EQ(cost_of(scheduler, counting(7, 100)), 100U);
}

TEST(PagedCache, AWindowServesTheNextTurnButNotAPrefixThatItHasLost) {
  Scheduler scheduler({2048, 1, 64, 1, CacheType::f16}, std::array{0U, 100U});
  scheduler.reuse_prefixes();
  EXPECT_EQ(cost_of(scheduler, counting(0, 1000)), 1000U);
  Text next_turn = counting(0, 1050);
  next_turn[990] = 5;
  EXPECT_EQ(cost_of(scheduler, next_turn), 60U);
  EXPECT_EQ(cost_of(scheduler, counting(0, 300)), 300U);
}

TEST(PagedCache, EqualPromptsThatComeTogetherAreComputedOnce) {
  Scheduler scheduler({512, 4, 64, 4, CacheType::f16, 512}, std::array{0U});
  scheduler.reuse_prefixes();
  for (int i = 0; i < 4; ++i) scheduler.append(scheduler.open(), counting(0, 200), 1);
  // Less than a page is not worth waiting for.
  EXPECT_EQ(run_all(scheduler), 200U + 3 * 8);
  EXPECT_EQ(scheduler.pages_in_use(), 6U + 4U);
}

TEST(PagedCache, ASwappedSequenceComputesNothingAgain) {
  for (const uint32_t swap_pages : {0, 4}) {
    Scheduler scheduler({256, 2, 64, 2, CacheType::f16, 256, swap_pages}, std::array{0U});
    const std::array ids{scheduler.open(), scheduler.open()};
    scheduler.append(ids[0], counting(0, 60), 1);
    scheduler.append(ids[1], counting(1, 100), 1);
    EXPECT_EQ(run_all(scheduler), 160U);
    scheduler.append(ids[0], counting(0, 196), 1);
    EXPECT_EQ(run_all(scheduler), 196U);
    scheduler.close(ids[0]);
    scheduler.append(ids[1], counting(0, 1), 1);
    EXPECT_EQ(run_all(scheduler), swap_pages == 0 ? 101U : 1U);
    EXPECT_EQ(scheduler.status().preemptions, 1U);
  }
}

TEST(Scheduler, PromptsShareAStepAndHoldUpDecodingForABoundedOne) {
  Scheduler scheduler({1024, 4, 256, 4, CacheType::f16}, std::array{0U});
  for (const uint32_t length : {1000, 900, 16}) {
    scheduler.append(scheduler.open(), counting(length, length), 1);
  }
  const auto counts = [&] {
    std::vector<uint32_t> all;
    for (const TokenRun& run : scheduler.next()->runs) all.push_back(run.count);
    return all;
  };
  EXPECT_EQ(counts(), (std::vector{16U, 120U, 120U}));
  scheduler.append(scheduler.deliver()->sequence, counting(0, 1), 1);
  EXPECT_EQ(counts(), (std::vector{1U, 32U, 32U}));
}

TEST(Scheduler, DecodingIsSpreadOverTheStepsInFlight) {
  Scheduler scheduler({64, 6, 16, 6, CacheType::f16}, std::array{0U});
  for (TokenId i = 0; i < 6; ++i) scheduler.append(scheduler.open(), counting(i, 1), 1);
  const StepLimits limits{.steps_in_flight = 3};
  for (int step = 0; step < 12; ++step) {
    for (int i = 0; step >= 3 && i < 2; ++i) {
      scheduler.append(scheduler.deliver()->sequence, counting(0, 1), 1);
    }
    ASSERT_EQ(scheduler.next(limits)->runs.size(), 2U);
  }
  EXPECT_EQ(scheduler.next(limits), nullptr);
}

}  // namespace
}  // namespace caravan
