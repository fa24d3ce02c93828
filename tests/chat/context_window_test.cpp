#include "chat/context_window.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace caravan {
namespace {

TEST(ContextWindow, KeepsAllUntilTheReplyWouldLackRoom) {
  const auto tens = [](size_t turns) { return 10 * turns; };
  EXPECT_EQ(turns_to_keep(7, 100, UINT32_MAX, tens), 7);
  EXPECT_EQ(turns_to_keep(8, 100, UINT32_MAX, tens), 5);
  EXPECT_EQ(turns_to_keep(9, 100, 10, tens), 9);
  EXPECT_EQ(turns_to_keep(10, 100, 0, tens), 5);
  EXPECT_EQ(turns_to_keep(3, 8, 1, tens), 1);
}

TEST(ContextWindow, AgreesWithCountingAndNeverRendersMuchMore) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    SCOPED_TRACE(round);
    const uint32_t context = 8 + random() % 500;
    std::vector<size_t> lengths{random() % 50};
    for (size_t left = 1 + random() % 60; left > 0; --left) {
      lengths.push_back(lengths.back() + 1 + random() % 40);
    }
    const auto turns_within = [&](size_t limit) {
      const auto count = std::count_if(lengths.begin() + 1, lengths.end(),
                                       [&](size_t length) { return length <= limit; });
      return std::max<size_t>(count, 1);
    };
    const size_t turns = lengths.size() - 1;
    const size_t kept = turns_to_keep(turns, context, UINT32_MAX, [&](size_t asked) {
      EXPECT_LE(asked, 2 * turns_within(context));
      return lengths.at(asked);
    });
    EXPECT_EQ(kept, lengths.back() + context / 4 <= context ? turns : turns_within(context / 2));
  }
}

}  // namespace
}  // namespace caravan
