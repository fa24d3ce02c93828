#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "sample/logits.h"
#include "sample/sampler.h"
#include "sample/stop_strings.h"
#include "support/expect_error.h"

namespace caravan {
namespace {

// Each token's probability, straight from the definitions.
std::vector<double> defined_probabilities(const std::vector<float>& logits,
                                          const SamplerSettings& settings) {
  std::vector<TokenId> kept(logits.size());
  std::iota(kept.begin(), kept.end(), 0);
  for (const TokenId token : settings.banned) std::erase(kept, token);
  std::stable_sort(kept.begin(), kept.end(),
                   [&](TokenId a, TokenId b) { return logits[a] > logits[b]; });
  if (settings.top_k != 0) kept.resize(std::min<size_t>(kept.size(), settings.top_k));
  const auto softmax = [&](double temperature) {
    std::vector<double> odds(logits.size());
    for (const TokenId token : kept) odds[token] = std::exp(logits[token] / temperature);
    const double total = std::accumulate(odds.begin(), odds.end(), 0.0);
    for (double& each : odds) each /= total;
    return odds;
  };
  const std::vector<double> plain = softmax(1);
  size_t count = 1;
  for (double mass = plain[kept[0]]; count < kept.size() && mass < settings.top_p; ++count) {
    mass += plain[kept[count]];
  }
  kept.resize(count);
  const double least = settings.min_p * plain[kept[0]];
  std::erase_if(kept, [&](TokenId token) { return plain[token] < least; });
  return softmax(settings.temperature);
}

TEST(Sampler, FrequenciesFollowTheDefinitions) {
  std::mt19937 random(1);
  std::vector<float> logits(150);
  // Eighths, so that some are equal.
  for (float& logit : logits) logit = static_cast<float>(random() % 40) / 8 - 3;
  const TokenId best = std::ranges::max_element(logits) - logits.begin();
  const std::vector<SamplerSettings> cases{
      {1, 0, 1, 0},        {0.3F, 0, 1, 0},
      {2, 7, 1, 0},        {9, 0, 0.4F, 0},
      {9, 0, 0.97F, 0},    {9, 0, 1, 0.3F},
      {3, 30, 0.8F, 0.6F}, {1, 0, 0, 0},
      {1, 0, 1, 1},        {1, 9000, 0.5F, 0.5F, 5, {149, best}}};
  for (size_t i = 0; i < cases.size(); ++i) {
    constexpr uint32_t draws = 4000;
    Sampler sampler(cases[i], logits.size());
    std::vector<double> counts(logits.size());
    for (uint32_t position = 0; position < draws; ++position) {
      ++counts.at(sampler.sample(logits, position));
    }
    const std::vector<double> probabilities = defined_probabilities(logits, cases[i]);
    for (TokenId token = 0; token < logits.size(); ++token) {
      const double expected = draws * probabilities[token];
      EXPECT_NEAR(counts[token], expected, expected == 0 ? 0 : 4 * std::sqrt(expected) + 2)
          << "case " << i << ", token " << token;
    }
  }
}

TEST(Sampler, GreedyFindsTheBestAnywhereAndTiesGoToTheLowerId) {
  for (const uint32_t size : {1U, 31U, 32U, 33U, 64U, 130U}) {
    Sampler sampler({.temperature = 0}, size);
    for (TokenId best = 0; best < size; ++best) {
      std::vector<float> logits(size, -3e38F);
      logits[best] = logits.back() = -1e38F;
      ASSERT_EQ(sampler.sample(logits, 0), best);
    }
  }
}

TEST(Sampler, ATokenDependsOnTheSeedAndPositionAlone) {
  const std::vector<float> logits(1000);
  Sampler used({1, 0, 1, 0, 42}, logits.size());
  for (uint32_t position = 0; position < 10; ++position) {
    const TokenId token = used.sample(logits, position);
    EXPECT_EQ(token, Sampler({1, 0, 1, 0, 42}, logits.size()).sample(logits, position));
    EXPECT_NE(token, Sampler({1, 0, 1, 0, 43}, logits.size()).sample(logits, position));
  }
}

TEST(Sampler, SurvivesExtremes) {
  const std::vector<float> logits{-3e38F, 0, 3e38F, 1};
  for (const float temperature : {1e-44F, 1e6F}) {
    EXPECT_EQ(Sampler({temperature, 0, 0.9F, 1e-44F}, 4).sample(logits, 0), 2U);
  }
  Sampler silenced({.banned = {3, 2, 1, 0}}, 4);
  EXPECT_TRUE(fails_with([&] { silenced.sample(logits, 0); }, {"--ignore-eos"}));
}

TEST(Logits, OneValueThatIsNotFiniteIsFoundAnywhere) {
  using Limits = std::numeric_limits<float>;
  std::vector<float> logits(70, Limits::lowest());
  for (float& logit : logits) {
    for (const float bad : {Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()}) {
      logit = bad;
      ASSERT_FALSE(all_finite(logits));
    }
    logit = Limits::max();
    ASSERT_TRUE(all_finite(logits));
  }
}

TEST(Logits, LogProbabilityDoesNotOverflow) {
  const std::vector<float> logits{5000, 5001, -5000};
  EXPECT_NEAR(log_probability(logits, 0), -std::log(1 + std::exp(1.0)), 1e-12);
  EXPECT_NEAR(log_probability(logits, 2), -10000 - std::log(1 + std::exp(1.0)), 1e-9);
}

TEST(StopStrings, HoldsBackOnlyWhatMayBecomeAStop) {
  StopStrings stops({"</s>", ""});
  EXPECT_EQ(stops.push("a<"), "a");
  EXPECT_EQ(stops.push("b</"), "<b");
  EXPECT_EQ(stops.finish(), "</");
  EXPECT_FALSE(stops.stopped());
}

// What precedes the stop that is complete soonest; of two, the longer.
std::string before_first_stop(const std::string& text, const std::vector<std::string>& stops) {
  for (size_t end = 1; end <= text.size(); ++end) {
    for (size_t start = 0; start < end; ++start) {
      if (std::ranges::count(stops, text.substr(start, end - start)) > 0) {
        return text.substr(0, start);
      }
    }
  }
  return text;
}

TEST(StopStrings, WhereTokensEndChangesNothing) {
  for (uint32_t seed = 0; seed < 500; ++seed) {
    std::mt19937 random(seed);
    const auto word = [&](size_t length) {
      std::string letters(length, 'a');
      for (char& letter : letters) letter = "aab"[random() % 3];
      return letters;
    };
    const std::vector<std::string> wanted{word(2 + random() % 5), word(3 + random() % 5)};
    StopStrings stops(wanted);
    std::string text;
    std::string shown;
    while (text.size() < 20) {
      const std::string token = word(random() % 6);
      text += token;
      shown += stops.push(token);
    }
    shown += stops.finish();
    ASSERT_EQ(shown, before_first_stop(text, wanted)) << "seed " << seed;
    ASSERT_EQ(stops.stopped(), shown != text);
  }
}

}  // namespace
}  // namespace caravan
