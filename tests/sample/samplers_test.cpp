#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "os/files.h"
#include "sample/candidates.h"
#include "sample/letter_tokens.h"
#include "sample/log_probabilities.h"
#include "sample/sampler.h"
#include "sample/setting_table.h"
#include "support/expect_error.h"

namespace caravan {
namespace {

// With every cut off, at a temperature of 1.
SamplerSettings settings_from(const Json& fields) {
  SamplerSettings settings{1, 0, 1, 0};
  settings.dry_breakers.clear();
  for (const auto& field : fields.items()) {
    EXPECT_TRUE(set_sampler_field(settings, field.key(), field.value())) << field.key();
  }
  return settings;
}

SamplerSettings settings_in(const char* fields) { return settings_from(Json::parse(fields)); }

Json defined_cases() { return read_json(*open_file("tests/expected/samplers.json"), mebibytes(1)); }

std::vector<float> random_row(std::mt19937& random, size_t size) {
  std::vector<float> row(size);
  for (float& logit : row) logit = static_cast<float>(random() % 64) / 8 - 4;  // Many are equal.
  return row;
}

// What nodes would send for a row that is cut at random.
std::vector<Candidate> through_nodes(const OutputWish& wish, uint32_t position,
                                     std::span<const float> row, std::mt19937& random) {
  std::vector<Candidate> all;
  for (size_t first = 0, size = 0; first < row.size(); first += size) {
    size = std::min<size_t>(random() % 300, row.size() - first);
    std::vector<Candidate> room(candidate_count(wish));
    const std::span part = select_candidates(wish, position, row.subspan(first, size), first, room);
    all.insert(random() % 2 == 0 ? all.begin() : all.end(), part.begin(), part.end());
  }
  all.resize(merge_candidates(wish, position, all).size());
  return all;
}

// For a flat row of letters, after a prompt and an answer so far.
std::vector<double> letter_odds(const SamplerSettings& settings, std::string_view prompt,
                                std::string_view answer = "") {
  const std::vector<float> row(258);
  Sampler sampler(settings, row.size(), std::vector<TokenId>(prompt.begin(), prompt.end()), 64,
                  letter_tokens());
  for (const char letter : answer) sampler.accept(letter);
  sampler.sample(row, 0);
  std::vector<double> odds = sampler.latest_probabilities();
  for (double& each : odds) each /= odds.back();
  return odds;
}

TEST(Samplers, EachFollowsItsDefinition) {
  const Json expected = defined_cases();
  const std::vector<float> row = expected["row"];
  const std::vector<TokenId> history = expected["history"];
  for (const Json& one : expected["cases"]) {
    SamplerSettings settings = settings_from(one[0]);
    settings.biases.push_back({0, 0});  // Keeps a plain draw from going round the pool.
    Sampler sampler(settings, row.size(), history, 64, nullptr);
    const TokenId token = sampler.sample(row, 0);
    const std::vector<double> found = sampler.latest_probabilities();
    EXPECT_GT(found[token], 0);
    for (size_t i = 0; i < row.size(); ++i) {
      EXPECT_NEAR(found[i], one[1][i].get<double>(), 2e-5) << one[0] << ", token " << i;
    }
  }
}

TEST(Samplers, CandidatesFromAnyCutGiveTheWholeRowsToken) {
  std::mt19937 random(1);
  std::array<int, 3> wishes{};
  const Json cases = defined_cases()["cases"];
  for (size_t i = 0; i < 3 * cases.size(); ++i) {
    SamplerSettings settings = settings_from(cases[i / 3][0]);
    if (i % 3 == 1) settings.top_k = 1 + random() % 30;
    if (i % 3 == 2) settings.temperature = 0;
    settings.seed = i;
    std::vector<float> row = random_row(random, 400);
    Sampler sampler(settings, row.size(), {}, 64, nullptr);
    // A bias above 0 makes it look at the whole row; this one changes no logit.
    settings.biases.push_back({0, 1e-30F});
    row[0] = 1;
    Sampler whole(settings, row.size(), {}, 64, nullptr);
    ASSERT_EQ(whole.wish().kind, OutputWish::Kind::row);
    ++wishes.at(static_cast<size_t>(sampler.wish().kind));
    for (uint32_t position = 0; position < 20 && sampler.wish().kind != OutputWish::Kind::row;
         ++position) {
      const TokenId token = whole.sample(row, position);
      const std::vector<Candidate> best = through_nodes(sampler.wish(), position, row, random);
      ASSERT_EQ(sampler.sample(row, position), token) << cases[i / 3][0];
      ASSERT_EQ(sampler.sample(StepOutput{.best = best}, position), token) << cases[i / 3][0];
      sampler.accept(token);
      whole.accept(token);
    }
  }
  EXPECT_GT(std::ranges::min(wishes), 3);
}

TEST(Samplers, WishesAskForLittle) {
  EXPECT_EQ(Sampler({}, 1000).wish().count, 40U);
  EXPECT_EQ(Sampler({.temperature = 0, .banned = {1, 2}}, 1000).wish().count, 3U);
  EXPECT_EQ(Sampler({.repeat_penalty = 1.1F}, 1000).wish().count, 104U);
  EXPECT_EQ(Sampler({1, 0, 1, 0}, 1000).wish().kind, OutputWish::Kind::drawn);
  EXPECT_EQ(Sampler({.whole_rows = true}, 1000).wish().kind, OutputWish::Kind::row);
}

TEST(Samplers, MirostatMovesItsLimitOnlyByAcceptedTokens) {
  // Surprises of 1, 2, 3 and 3 bits; μ starts at 2.5.
  const std::vector<float> row{std::log(4.0F), std::log(2.0F), 0, 0};
  Sampler sampler(settings_in(R"({"mirostat": 2, "mirostat_tau": 1.25, "mirostat_eta": 0.7})"), 4);
  double mu = 2.5;
  for (uint32_t position = 0; position < 200; ++position) {
    sampler.sample(row, position + 1000);
    const TokenId token = sampler.sample(row, position);
    const double total = mu >= 3 ? 8 : mu >= 2 ? 6 : 4;
    ASSERT_NEAR(sampler.latest_probabilities()[0], 4 / total, 1e-6) << position;
    sampler.accept(token);
    mu -= 0.7 * (-std::log2(std::exp(row[token]) / total) - 1.25);
  }
}

TEST(Samplers, AdaptivePKeepsTheAverageProbabilityNearItsTarget) {
  const std::vector<float> row{std::log(0.6F), std::log(0.3F), std::log(0.1F)};
  for (const float target : {0.2F, 0.35F, 0.55F}) {
    Sampler sampler({.temperature = 1, .top_p = 1, .adaptive_target = target}, 3);
    double sum = 0;
    for (uint32_t position = 0; position < 1000; ++position) {
      const TokenId token = sampler.sample(row, position);
      sampler.accept(token);
      sum += std::exp(row[token]);
    }
    EXPECT_NEAR(sum / 1000, target, 0.03);
  }
}

TEST(Samplers, XtcActsAsOftenAsAsked) {
  const std::vector<float> row{1, 0.9F, -9};
  Sampler sampler(settings_in(R"({"xtc_probability": 0.3})"), 3);
  int excluded = 0;
  for (uint32_t position = 0; position < 2000; ++position) {
    sampler.sample(row, position);
    excluded += sampler.latest_probabilities()[0] == 0 ? 1 : 0;
  }
  EXPECT_NEAR(excluded, 600, 80);
}

TEST(Samplers, DrysBreakersEndAPassage) {
  SamplerSettings settings = settings_in(R"({"dry_multiplier": 1, "dry_base": 2})");
  EXPECT_NEAR(letter_odds(settings, "ab:cdX ab:cd")['X'], std::exp(-8), 1e-9);
  settings.dry_breakers = {":"};
  EXPECT_NEAR(letter_odds(settings, "ab:cdX ab:cd")['X'], std::exp(-1), 1e-9);
  EXPECT_EQ(letter_odds(settings, "abc: abc")[':'], 1);
  settings.dry_breakers = {"b:c"};
  EXPECT_EQ(letter_odds(settings, "ab:cdX ab:cd")['X'], 1);
}

TEST(Samplers, PenaltiesCanSpareThePromptAndTheLineFeed) {
  SamplerSettings settings = settings_in(R"({"frequency_penalty": 1, "penalize_nl": false})");
  EXPECT_NEAR(letter_odds(settings, "aa\n", "a")['a'], std::exp(-3), 1e-9);
  EXPECT_EQ(letter_odds(settings, "aa\n", "a")['\n'], 1);
  settings.penalize_prompt = false;
  EXPECT_NEAR(letter_odds(settings, "aa\n", "a")['a'], std::exp(-1), 1e-9);
  settings.penalty_window = 3;
  EXPECT_NEAR(letter_odds(settings, "", std::string(500, 'a'))['a'], std::exp(-3), 1e-9);
}

TEST(Samplers, BadWordsAndEarlyEndsAreBanned) {
  const SamplerSettings settings = settings_in(R"({"bad_words": ["cat", "z"], "min_tokens": 3})");
  EXPECT_EQ(letter_odds(settings, "a c", "a")['t'], 0);
  EXPECT_EQ(letter_odds(settings, "a b", "a")['t'], 1);
  EXPECT_EQ(letter_odds(settings, "a")['z'], 0);
  EXPECT_EQ(letter_odds(settings, "long", "ab")[letter_end], 0);
  EXPECT_EQ(letter_odds(settings, "long", "abc")[letter_end], 1);
}

TEST(Samplers, AnyMixOfExtremeSettingsGivesAToken) {
  std::mt19937 random(2);
  const std::span names = sampler_setting_names();
  const std::array values{"-1000000", "-20", "-1", "0",  "1e-37", "0.001",
                          "0.5",      "1",   "2",  "10", "10000", "1000000"};
  for (int round = 0; round < 400; ++round) {
    SamplerSettings settings{1, 0, 1, 0};
    settings.dry_breakers.clear();
    for (int tries = 0; tries < round % 40; ++tries) {
      const SettingName& name = names[random() % names.size()];
      const std::string_view field(name.fields, std::strcspn(name.fields, ","));
      if (name.type == nullptr || name.type != std::string_view("N") || field == "min_tokens")
        continue;
      // Values beyond the range are refused, and change nothing.
      fails_with([&] { set_sampler_setting(settings, field, values[random() % values.size()]); },
                 {});
    }
    std::vector<float> row = random_row(random, 40);
    if (round % 3 == 0) row[3] = -(row[5] = 3e38F);
    Sampler sampler(settings, row.size());
    for (uint32_t position = 0; position < 12; ++position) {
      const TokenId token = sampler.sample(row, position);
      ASSERT_LT(token, row.size());
      for (const double each : sampler.latest_probabilities())
        ASSERT_TRUE(each >= 0 && each < 1.0001) << round;
      sampler.accept(token);
    }
  }
}

TEST(SettingTable, ReadsEachSpellingAndNamesWhatIsWrong) {
  SamplerSettings settings = settings_in(
      R"({"logit_bias": [[1, false], [2, 0.5]], "top_k": 7.0, "seed": -5, "top_p": null,
          "sampler_priority": ["TOP_P_TOP_K", "temperature"], "dry_range": 0})");
  EXPECT_EQ(settings.biases[0].bias, -HUGE_VALF);
  EXPECT_EQ(settings.top_k, 7U);
  EXPECT_EQ(settings.order.size(), 3U);
  EXPECT_EQ(settings.dry_window, SamplerSettings::whole_context);
  EXPECT_TRUE(set_sampler_setting(settings, "-l", "15043-1.5"));
  EXPECT_EQ(settings.biases.back().bias, -1.5F);
  EXPECT_TRUE(set_sampler_setting(settings, "--sampling-seq", "tk"));
  EXPECT_EQ(settings.order, (std::vector{SamplerStage::temperature, SamplerStage::top_k}));
  EXPECT_TRUE(set_sampler_setting(settings, "--samplers", "typ"));
  EXPECT_EQ(settings.order, std::vector{SamplerStage::typical});
  EXPECT_FALSE(set_sampler_field(settings, "model", "x"));
  EXPECT_TRUE(fails_with([&] { Sampler(settings, 100); }, {"logit_bias", "15043", "99"}));
  EXPECT_TRUE(fails_with([] { settings_in(R"({"top_p": 2})"); }, {"top_p", "0 to 1"}));
  EXPECT_TRUE(fails_with([] { settings_in(R"({"mirostat": [1]})"); }, {"mirostat", "whole"}));
  EXPECT_TRUE(fails_with([] { settings_in(R"({"samplers": ["best"]})"); }, {"best", "top_k"}));
  EXPECT_TRUE(
      fails_with([] { settings_in(R"({"regex": "a", "guided_choice": ["b"]})"); }, {"second"}));
  EXPECT_TRUE(
      settings_in(R"({"structured_outputs": {"choice": ["a,b"]}})").grammar->matches("a,b"));
}

TEST(LogProbabilities, TheTopOnesComeBestFirst) {
  const std::vector<float> row{std::log(2.0F), std::log(5.0F), 0};
  std::array<Candidate, 2> room{};
  const std::span top = LogProbabilities(row).top(room);
  EXPECT_EQ(top[0].token, 1U);
  EXPECT_NEAR(top[0].logit, std::log(5.0 / 8), 1e-6);
  EXPECT_NEAR(top[1].logit, std::log(2.0 / 8), 1e-6);
}

}  // namespace
}  // namespace caravan
