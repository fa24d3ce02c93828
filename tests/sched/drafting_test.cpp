#include <gtest/gtest.h>

#include <array>
#include <random>

#include "sched/draft_length.h"
#include "sched/ngram_drafter.h"

namespace caravan {
namespace {

std::vector<TokenId> ngram_guess(const std::vector<TokenId>& text, uint32_t count) {
  const auto draft = NgramDrafter().begin({});
  draft->chances(text);
  const std::span<const TokenId> guess = draft->guess(text, count);
  return {guess.begin(), guess.end()};
}

TEST(NgramDrafter, GuessesWhatFollowedTheLongestAndThenTheLatestMatch) {
  EXPECT_EQ(ngram_guess({1, 2, 3, 4, 9, 2, 5, 6, 1, 2}, 2), (std::vector{3U, 4U}));
  EXPECT_EQ(ngram_guess({2, 3, 9, 2, 5, 6, 2}, 2), (std::vector{5U, 6U}));
  EXPECT_EQ(ngram_guess({7, 8, 7}, 5), (std::vector{8U, 7U, 8U, 7U, 8U}));
  EXPECT_TRUE(ngram_guess({1, 2, 3}, 4).empty());
  EXPECT_TRUE(ngram_guess({1}, 4).empty());
}

// The time that a text takes with n-gram drafts, in Steps of one token, if each further token in a
// Step costs `token_cost` of one.
double drafted_time(const std::vector<TokenId>& text, size_t prompt, double token_cost) {
  const auto draft = NgramDrafter().begin({});
  StepCosts costs(8);
  double time = 0;
  for (size_t length = prompt; length < text.size(); ++length) {
    const std::span known = std::span(text).first(length);
    const std::span<const float> chances = draft->chances(known);
    DraftedStep step{1, 1};
    const uint32_t count =
        add_best_draft(step, costs, chances.first(std::min<size_t>(chances.size(), 7)), 0);
    for (const TokenId guess : draft->guess(known, count)) {
      if (length == text.size() || text[length] != guess) break;
      ++length;
    }
    costs.record(step.tokens, 1 + token_cost * count);
    time += 1 + token_cost * count;
  }
  return time;
}

std::vector<TokenId> random_text(uint32_t seed, size_t length, uint32_t vocabulary) {
  std::mt19937 random(seed);
  std::vector<TokenId> text(length);
  for (TokenId& token : text) token = random() % vocabulary;
  return text;
}

TEST(DraftLength, TextThatCannotBeGuessedCostsAtMostTwoPercent) {
  for (const uint32_t vocabulary : {2, 4, 10, 100}) {
    for (const double token_cost : {0.05, 0.3, 1.0}) {
      EXPECT_LT(drafted_time(random_text(vocabulary, 900, vocabulary), 300, token_cost), 1.02 * 600)
          << vocabulary << " tokens, at a cost of " << token_cost;
    }
  }
}

TEST(DraftLength, AQuotationGetsTheLongestDraftsUnlessTheyGainNothing) {
  std::vector<TokenId> text = random_text(1, 400, 1000);
  for (size_t i = 0; i < 400; ++i) text.push_back(text[i]);
  EXPECT_LT(drafted_time(text, 400, 0.2), 1.1 * 400 * (1 + 7 * 0.2) / 8);
  EXPECT_LT(drafted_time(text, 400, 1.5), 1.06 * 400);
}

TEST(DraftLength, TheCostOfGuessingCounts) {
  StepCosts costs(4);
  const std::array chances{0.9F, 0.9F, 0.9F};
  const auto length = [&](double seconds_per_guess) {
    DraftedStep step{1, 1};
    return add_best_draft(step, costs, chances, seconds_per_guess);
  };
  EXPECT_EQ(length(0), 0U);
  for (uint32_t tokens = 1; tokens <= 4; ++tokens) costs.record(tokens, 1);
  EXPECT_EQ(length(0.1), 3U);
  EXPECT_EQ(length(1), 0U);
}

}  // namespace
}  // namespace caravan
