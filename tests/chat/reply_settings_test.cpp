#include "chat/reply_settings.h"

#include <gtest/gtest.h>

#include "support/expect_error.h"

namespace caravan {
namespace {

TEST(ReplySettings, TakeFieldsAndFlags) {
  const ReplySettings set = with_assignments(
      {}, "temperature=0.5; TOP_P = 0.25;--top-k 3;mirostat-lr=2;max_tokens=9;stop=a b,c;seed=4;");
  const SamplerSettings& sampling = set.request.sampling;
  EXPECT_EQ(std::tuple(sampling.temperature, sampling.top_p, sampling.top_k, sampling.mirostat_eta),
            std::tuple(0.5F, 0.25F, 3U, 2.F));
  EXPECT_EQ(std::tuple(set.request.max_tokens, set.seed_is_fixed, sampling.seed),
            std::tuple(9U, true, 4U));
  EXPECT_EQ(set.request.stops, (std::vector<std::string>{"a b", "c"}));
  EXPECT_EQ(describe(with_assignments({}, describe(set))), describe(set));
  EXPECT_EQ(describe(with_assignments(set, describe({}))), describe({}));
}

TEST(ReplySettings, APatternIsTheRestOfTheLine) {
  const ReplySettings set = with_assignments({}, "top_k=1;regex=a;top_k=2");
  EXPECT_EQ(set.request.sampling.top_k, 1);
  EXPECT_TRUE(set.request.sampling.grammar);
  EXPECT_FALSE(with_assignments(set, "regex=").request.sampling.grammar);
}

TEST(ReplySettings, NameWhatIsWrong) {
  EXPECT_TRUE(fails_with([] { with_assignments({}, "max_token=1"); }, {"mean max_tokens?"}));
  EXPECT_TRUE(fails_with([] { with_assignments({}, "max_tokens=1.5"); }, {"1.5", "whole"}));
  EXPECT_TRUE(fails_with([] { with_assignments({}, "top_p=0,9"); }, {"0,9", "from 0 to 1"}));
  EXPECT_TRUE(fails_with([] { with_assignments({}, "temperature"); }, {"temperature got"}));
}

}  // namespace
}  // namespace caravan
