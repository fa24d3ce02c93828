#include "plan/plan.h"

#include <gtest/gtest.h>

#include "support/expect_error.h"
#include "support/small_program.h"

namespace caravan {
namespace {

class Planner : public testing::Test {
 protected:
  Plan plan(uint32_t context, bool fixed, Bytes budget, std::vector<double> shares = {}) const {
    return make_plan(program, nodes,
                     {{context, 1, 16, 1, CacheType::f16}, fixed, std::move(shares), budget});
  }
  Bytes need(uint32_t context) const { return plan(context, true, plenty).planned(); }

  const Bytes plenty = mebibytes(4096);
  const std::shared_ptr<const Program> program = small_program();
  std::vector<NodeResources> nodes{{"a", 1, mebibytes(5)}, {"b", 2, mebibytes(7)}};
};

TEST_F(Planner, SharesFollowThreadsUnlessGiven) {
  const auto ratio = [](const Plan& made) {
    return static_cast<double>(made.nodes[1].weights.count) /
           static_cast<double>(made.nodes[0].weights.count);
  };
  EXPECT_NEAR(ratio(plan(64, true, plenty)), 2, 0.25);
  EXPECT_NEAR(ratio(plan(64, true, plenty, {2, 1})), 0.5, 0.1);
  EXPECT_EQ(ratio(plan(64, true, plenty, {1, 0})), 0);
}

TEST_F(Planner, ANodeNeedsItsLayoutAndItsOverhead) {
  const Plan made = plan(1000, true, mebibytes(20));
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Layout layout = lay_out(made.assignment(rank_at(i)), {nodes[i].threads});
    EXPECT_EQ(made.nodes[i].planned, layout.total() + nodes[i].overhead);
    EXPECT_LE(made.nodes[i].planned, made.nodes[i].budget);
  }
  EXPECT_LE(made.nodes[0].budget + made.nodes[1].budget, mebibytes(20));
}

TEST_F(Planner, OnlyTheLayerWithoutAWindowGrowsWithTheContext) {
  constexpr uint64_t position_bytes = uint64_t{2} * 3 * 32 * 2;  // K and V, heads, values, f16.
  EXPECT_EQ(need(2048).count - need(1024).count, 1024 * position_bytes);
}

TEST_F(Planner, F3ShortensAnUnaskedContextToTheLongestThatFits) {
  for (const uint32_t context : {288U, 4096U, 8160U, 8192U}) {
    EXPECT_EQ(plan(8192, false, need(context)).capacity.context, context);
    EXPECT_EQ(plan(8192, false, {need(context).count - 1}).capacity.context, context - 32);
  }
  EXPECT_TRUE(fails_with([&] { plan(8192, false, need(224)); }, {"context of 8192"}));
}

TEST_F(Planner, F3SuggestsAContextWithRoomForProcessesToDiffer) {
  const Bytes budget = need(4096) + mebibytes(nodes.size());
  EXPECT_TRUE(fails_with([&] { plan(100000, true, budget); },
                         {"context of 100000", to_string(budget), "-c 4096."}));
  for (NodeResources& node : nodes) node.overhead += kibibytes(700);
  EXPECT_EQ(plan(4096, true, budget).capacity.context, 4096U);
}

TEST_F(Planner, SaysWhatTheShortestContextTakesWhenNoneFits) {
  const std::string least = to_string(need(32) + mebibytes(nodes.size()));
  EXPECT_TRUE(fails_with([&] { plan(8192, false, mebibytes(3)); }, {"3.0 MiB", least}));
}

}  // namespace
}  // namespace caravan
