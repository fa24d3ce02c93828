#include "text/encoding/regex.h"

#include <gtest/gtest.h>

#include "support/expect_error.h"

namespace caravan {
namespace {

std::string bracket_matches(const Regex& regex, std::string_view text) {
  std::string matches;
  regex.for_each_match(text, [&](size_t begin, size_t end) {
    matches.append("[").append(text, begin, end - begin).append("]");
  });
  return matches;
}

TEST(Regex, PassesOverBytesThatAreNotUtf8) {
  EXPECT_EQ(bracket_matches({R"(\S+)", "file"}, "\xFFé\xE6\xBCx y\xC3"), "[é][x][y]");
}

TEST(Regex, TakesALiteralAsItIs) {
  EXPECT_EQ(bracket_matches(Regex::literal(R"([a\s.)", "file"), R"(a [a\s. [a\sx)"), R"([[a\s.])");
}

TEST(Regex, RepeatsAGroupAnyNumberOfTimes) {  // F29
  const std::string text(200'000, 'a');
  EXPECT_EQ(bracket_matches({R"((?:\p{L}\p{M}*)+)", "file"}, text), "[" + text + "]");
}

TEST(Regex, GivesUpOnEndlessBacktracking) {
  const Regex regex(R"((a+)+\d)", "file");
  EXPECT_TRUE(
      fails_with([&] { bracket_matches(regex, std::string(80, 'a')); }, {"file", "costly"}));
}

TEST(Regex, RefusesBadPatterns) {
  for (const std::string& pattern : {std::string("(a"), std::string("[a"), std::string("\\"),
                                     std::string(1000, '['), std::string(20'000, 'a')}) {
    EXPECT_TRUE(fails_with([&] { return Regex(pattern, "file"); }, {"file: the pattern"}));
  }
}

}  // namespace
}  // namespace caravan
