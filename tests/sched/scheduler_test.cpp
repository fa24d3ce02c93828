#include "sched/scheduler.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

namespace caravan {
namespace {

// Plays the nodes' part: stores each token in the page that its Step names, and checks that every
// position it sees still holds what its sequence put there. Tokens are serial numbers.
class Cache {
 public:
  Cache(const Capacity& capacity, uint32_t pool, uint32_t window)
      : pool_(pool),
        window_(window),
        slots_(size_t{capacity.pool_pages(window)} * page_positions) {}

  void store(const Step& step, const TokenRun& run, const std::vector<TokenId>& sequence) {
    for (uint32_t p = run.first_position; p < run.first_position + run.count; ++p) {
      slot(step, run, p) = sequence.at(p);
    }
  }

  bool intact(const Step& step, const TokenRun& run, const std::vector<TokenId>& sequence) {
    const uint32_t seen = run.first_position + 1;
    const uint32_t first = window_ == 0 || seen < window_ ? 0 : seen - window_;
    for (uint32_t p = first; p < run.first_position + run.count; ++p) {
      if (slot(step, run, p) != sequence[p]) return false;
    }
    return true;
  }

 private:
  TokenId& slot(const Step& step, const TokenRun& run, uint32_t position) {
    const size_t page = step.page_table(run, pool_)[position / page_positions];
    return slots_.at(page * page_positions + position % page_positions);
  }

  uint32_t pool_;
  uint32_t window_;
  std::vector<TokenId> slots_;
};

class SeededTraffic : public testing::TestWithParam<uint32_t> {
 protected:
  uint32_t up_to(uint32_t most) { return 1 + random() % most; }

  // Adds tokens to a sequence, and starts it afresh when it is full or by chance.
  void feed(uint32_t index) {
    std::vector<TokenId>& tokens = sequences[index];
    if (tokens.size() == capacity.context || up_to(30) == 1) {
      scheduler.close(SequenceId{index});
      ASSERT_EQ(scheduler.open(), SequenceId{index});
      tokens.clear();
    }
    const uint32_t count =
        std::min<uint32_t>(up_to(2) == 1 ? 1 : up_to(90), capacity.context - tokens.size());
    for (uint32_t i = 0; i < count; ++i) tokens.push_back(++serial * capacity.sequences + index);
    scheduler.append(SequenceId{index}, std::span(tokens).last(count), up_to(count));
  }

  void run(const Step& step) {
    ASSERT_LE(step.tokens.size(), capacity.step_tokens);
    ASSERT_LE(step.outputs.size(), capacity.step_outputs);
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      const OutputOwner owner = scheduler.owners()[i];
      ASSERT_EQ(step.tokens.at(step.outputs[i]),
                sequences[static_cast<size_t>(owner.sequence)].at(owner.position));
    }
    const auto each_run = [&](const auto& visit) {
      size_t start = 0;
      for (const TokenRun& run : step.runs) {
        for (Cache& cache : caches) {
          visit(cache, run, sequences[step.tokens.at(start) % capacity.sequences]);
        }
        start += run.count;
      }
    };
    each_run([&](Cache& cache, const auto& run, auto& own) { cache.store(step, run, own); });
    each_run([&](Cache& cache, const auto& run, auto& own) {
      ASSERT_TRUE(cache.intact(step, run, own));
    });
  }

  std::mt19937 random{GetParam()};
  const Capacity capacity{up_to(500), up_to(4), up_to(80), up_to(5), CacheType::f16};
  const std::array<uint32_t, 2> windows{up_to(100), 0};
  Scheduler scheduler{capacity, windows};
  std::array<Cache, 2> caches{Cache(capacity, 0, windows[0]), Cache(capacity, 1, windows[1])};
  std::vector<std::vector<TokenId>> sequences{capacity.sequences};
  uint32_t serial = 0;
};

INSTANTIATE_TEST_SUITE_P(Seeds, SeededTraffic, testing::Range(0U, 40U));

TEST_P(SeededTraffic, PagesNeitherCollideNorLeak) {
  for (uint32_t i = 0; i < capacity.sequences; ++i) scheduler.open();
  for (int round = 0; round < 200 && !HasFailure(); ++round) {
    feed(up_to(capacity.sequences) - 1);
    const Step* step = scheduler.next();
    ASSERT_NE(step, nullptr);
    run(*step);
  }
  for (uint32_t i = 0; i < capacity.sequences; ++i) scheduler.close(SequenceId{i});
  EXPECT_EQ(scheduler.pages_in_use(), 0U);
  EXPECT_EQ(scheduler.next(), nullptr);
}

TEST(Scheduler, AWindowKeepsOnlyThePagesThatItSees) {
  Scheduler scheduler({4096, 1, 1, 1, CacheType::f16}, std::array{50U});
  scheduler.append(scheduler.open(), std::vector<TokenId>(4096), 0);
  for (int position = 0; position < 4096; ++position) {
    ASSERT_NE(scheduler.next(), nullptr);
    const uint32_t pages = position / 32 - std::max(position - 49, 0) / 32 + 1;
    ASSERT_EQ(scheduler.pages_in_use(), pages);
  }
}

TEST(Scheduler, DecodingComesFirstAndAPromptTakesTheRest) {
  Scheduler scheduler({64, 2, 4, 2, CacheType::f16}, std::array{0U});
  scheduler.append(scheduler.open(), std::array{1U, 2U, 3U, 4U, 5U}, 1);
  scheduler.append(scheduler.open(), std::array{9U}, 1);
  const Step* step = scheduler.next();
  EXPECT_EQ(step->tokens, (std::vector{9U, 1U, 2U, 3U}));
  EXPECT_EQ(step->outputs, std::vector{0U});
  step = scheduler.next();
  EXPECT_EQ(step->tokens, (std::vector{4U, 5U}));
  EXPECT_EQ(step->outputs, std::vector{1U});
  EXPECT_EQ(scheduler.next(), nullptr);
}

}  // namespace
}  // namespace caravan
