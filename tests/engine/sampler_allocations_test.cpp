#include <gtest/gtest.h>

#include "engine/allocations.h"
#include "sample/letter_tokens.h"
#include "sample/sampler.h"
#include "sample/setting_table.h"

namespace caravan {
namespace {

TEST(SamplerAllocations, NoneWhileDecodingEvenPastTheContext) {
  std::vector<float> row(258);
  for (size_t i = 0; i < row.size(); ++i) row[i] = static_cast<float>(i * 37 % 101) / 20;
  // Each round adds a setting to those before.
  SamplerSettings settings;
  const std::vector<std::pair<const char*, const char*>> additions{
      {"repeat_penalty", "1.2"},
      {"dry_multiplier", "1"},
      {"bad_words", "ab"},
      {"min_tokens", "9"},
      {"dry_sequence_breakers", "a breaker too long for a short string"},
      {"no_repeat_ngram_size", "3"},
      {"logit_bias", "5+1"},
      {"top_k", "0"},
      {"tfs", "0.99"},
      {"typical_p", "0.9"},
      {"xtc_probability", "0.5"},
      {"dynatemp_range", "0.3"},
      {"adaptive_target", "0.2"},
      {"skew", "1"},
      {"mirostat", "1"}};
  for (const auto& [name, value] : additions) {
    ASSERT_TRUE(set_sampler_setting(settings, name, value));
    Sampler sampler(settings, row.size(), {}, 32, letter_tokens());
    const uint64_t before = allocation_count();
    for (uint32_t position = 0; position < 100; ++position)
      sampler.accept(sampler.sample(row, position));
    EXPECT_EQ(allocation_count(), before) << name;
  }
}

}  // namespace
}  // namespace caravan
