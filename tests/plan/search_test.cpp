#include <gtest/gtest.h>

#include <random>

#include "plan/described.h"
#include "plan/like_figures.h"
#include "plan/plan.h"
#include "plan/tower.h"
#include "support/expect_error.h"

namespace caravan {
namespace {

class Searching : public testing::Test {
 protected:
  void describe(std::string_view list, std::string_view link = "1gbit") {
    nodes = describe_nodes(list, describe_link(link));
  }
  Plan plan() const { return make_plan(program, nodes, wishes); }
  std::optional<Plan> plan_if_any() const {
    try {
      return plan();
    } catch (const Refusal&) {
      return std::nullopt;
    }
  }
  double weight_ratio() const {
    const Plan made = plan();
    return static_cast<double>(made.nodes[1].weights.count) /
           static_cast<double>(made.nodes[0].weights.count);
  }

  std::shared_ptr<const Program> program = tower({});
  std::vector<NodeResources> nodes;
  PlanWishes wishes{.capacity = {512, 1, 16, 1, CacheType::f16},
                    .context_is_fixed = true,
                    .split = Split::automatic};
};

TEST_F(Searching, F6LayersAreRoundedWithinEachBudget) {
  program = tower({.layers = 7, .vocabulary = 64});
  // Q, K, V, the output and three feed-forward matrices at 18 bytes for 32, and the cache.
  const double layer = 2048.0 * (2 * 2048 + 2 * 512 + 3 * 8192) * 18 / 32 + 512 * 2 * 512 * 2;
  for (const double layers : {4.2, 2.2, 1.9}) {
    nodes.push_back({.budget = {static_cast<uint64_t>(layers * layer)}});
  }
  wishes.split = Split::pipeline;
  std::vector<uint32_t> layers;
  const Plan made = plan();
  for (const Stage& stage : made.cut.stages) layers.push_back(stage.layers.size());
  EXPECT_EQ(layers, (std::vector<uint32_t>{4, 2, 1}));
}

TEST_F(Searching, F4ARefusalListsEachNeedAndBudget) {
  describe("100M,120M");
  EXPECT_TRUE(fails_with([&] { plan(); }, {"220 MiB is available", "node:0 needs", "has 100 MiB",
                                           "node:1 needs", "has 120 MiB", "more memory"}));
}

TEST_F(Searching, F1ASmallCoordinatorHoldsLittle) {
  describe("26M,200M,200M");
  const Plan made = plan();
  EXPECT_LT(made.nodes[0].weights, mebibytes(4));
  EXPECT_TRUE(made.cut.works(rank_at(1)) && made.cut.works(rank_at(2)));
}

TEST_F(Searching, SharesFollowSpeed) {
  describe("2x4G", "100gbit,1us");
  nodes[1].speed.read_bytes_per_s /= 3;
  EXPECT_NEAR(weight_ratio(), 1.0 / 3, 0.05);
}

TEST_F(Searching, ASlowLinkIsLeftOutUnlessTheSplitIsForced) {
  describe("3x4G");
  nodes[2].link = describe_link("10mbit,20ms");
  EXPECT_EQ(plan().cut.working.size(), 2U);
  EXPECT_NE(plan().nodes[2].left_out.find("link"), std::string::npos);
  for (const Split split : {Split::tensor, Split::pipeline}) {
    wishes.split = split;
    EXPECT_EQ(plan().cut.working.size(), 3U);
    EXPECT_EQ(plan().split(), split);
  }
}

TEST_F(Searching, SlowLinksAndLittleMemoryMakeAPipeline) {
  describe("3x150M", "wifi");
  EXPECT_EQ(plan().split(), Split::pipeline);
}

TEST_F(Searching, ANodeThatIsOftenWithoutItsCoreIsLeftOut) {
  describe("2x4G");
  nodes[1].speed.read_bytes_per_s /= 3;
  nodes[1].speed.time_share = 1.0 / 3;
  EXPECT_FALSE(plan().cut.works(rank_at(1)));
}

TEST_F(Searching, OneMachineIsNotCountedTwice) {
  describe("2x4G", "100gbit,1us");
  const double apart = plan().prediction.tokens_per_s;
  for (NodeResources& node : nodes) node.machine_speed = node.speed;
  EXPECT_NEAR(plan().prediction.tokens_per_s / apart, 0.5, 0.05);
}

TEST_F(Searching, ALargeClusterIsUsedWholeIfNoSmallerPartHoldsTheModel) {
  program = tower({.layers = 70, .vocabulary = 64});
  describe("70x1G");
  for (size_t i = 0; i < nodes.size(); ++i) {
    nodes[i].budget = nodes[i].overhead + kibibytes(35500 + i);
  }
  EXPECT_EQ(plan().cut.working.size(), 70U);
}

TEST_F(Searching, PoolsNest) {
  describe("4x4G");
  for (NodeResources& node : nodes) node.pools.push_back({"machine", mebibytes(480)});
  for (const size_t i : {1, 2}) nodes[i].pools.push_back({"cgroup", mebibytes(100)});
  const Plan made = plan();
  EXPECT_LE(made.planned(), mebibytes(480));
  EXPECT_LE(made.nodes[1].budget + made.nodes[2].budget, mebibytes(100));
  for (const NodePlan& node : made.nodes) EXPECT_LE(node.planned, node.budget);
}

TEST_F(Searching, StepsShrinkBeforeAGivenContextIsRefused) {
  describe("4G");
  nodes[0].budget = plan().planned();
  wishes.capacity.step_tokens = 256;
  EXPECT_FALSE(plan_if_any());
  wishes.step_tokens_are_fixed = false;
  EXPECT_EQ(plan().capacity.step_tokens, 16U);
}

TEST_F(Searching, ASharedCacheTakesWhatIsLeftUpToItsLimit) {
  describe("4G");
  wishes.capacity.sequences = 8;
  wishes.most_shared_contexts = 4;
  const Plan roomy = plan();
  EXPECT_EQ(roomy.capacity.cache_positions, 2048U);
  nodes[0].budget = {roomy.planned().count - 1};
  EXPECT_EQ(plan().capacity.cache_positions, 2048U - 32);
}

void expect_one_owner_for_each_row(const Plan& plan) {
  for (const Weight& weight : plan.program->weights) {
    if (weight.reach == Reach::all) continue;
    const Axis& axis = (*plan.program)[weight.axis];
    std::vector<int> owners(axis.blocks());
    for (const Rank rank : plan.cut.working) {
      const Range held = plan.assignment(rank).held(weight);
      for (uint32_t block = held.begin; block < held.end; ++block) ++owners.at(block);
    }
    // A KV head lives wherever a query head reads it.
    const int most = axis.readers ? INT32_MAX : 1;
    ASSERT_TRUE(std::ranges::all_of(owners, [&](int n) { return n >= 1 && n <= most; }))
        << weight.name;
  }
}

TEST_F(Searching, PropertiesOfRandomModelsAndClusters) {
  wishes.wants_suggestions = false;
  int fitting = 0;
  constexpr int cases = 120;
  for (int seed = 0; seed < cases; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto pick = [&](uint32_t least, uint32_t most) -> uint32_t {
      return least + random() % (most - least + 1);
    };
    const uint32_t kv_heads = pick(1, 6);
    program =
        tower({pick(1, 6), kv_heads * pick(1, 4), kv_heads, 32 * pick(8, 200), pick(99, 9999)});
    const auto add_node = [&] {
      const double speed = 1e8 * pick(1, 40);
      nodes.push_back({.overhead = mebibytes(1),
                       .budget = kibibytes(pick(2000, 30000)),
                       .speed = {speed, 8 * speed, 3 * speed},
                       .link = {1e-5 * pick(1, 100), 1e7 * pick(1, 50), 1e-6}});
    };
    nodes.clear();
    for (uint32_t count = pick(1, 4); count > 0; --count) add_node();
    const std::optional<Plan> before = plan_if_any();
    if (!before) continue;
    ++fitting;
    expect_one_owner_for_each_row(*before);
    for (size_t i = 0; i < nodes.size(); ++i) {
      const Layout layout = lay_out(before->assignment(rank_at(i)), {1});
      EXPECT_LE(layout.total() + nodes[i].overhead, nodes[i].budget);
    }

    add_node();
    const std::optional<Plan> wider = plan_if_any();
    ASSERT_TRUE(wider);
    EXPECT_GE(wider->prediction.tokens_per_s, before->prediction.tokens_per_s * (1 - 1e-6));

    nodes.pop_back();
    nodes[pick(0, nodes.size() - 1)].budget += kibibytes(pick(1, 9000));
    EXPECT_TRUE(plan_if_any());
  }
  EXPECT_GT(fitting, cases / 4);
  EXPECT_LT(fitting, cases);
}

TEST(DescribedNodes, CountsKindsAndLinksAreRead) {
  const auto nodes = describe_nodes("1G, 2X900M,GPU:24g", describe_link("100Mbit, 2ms"));
  ASSERT_EQ(nodes.size(), 4U);
  EXPECT_EQ(nodes[2].budget, mebibytes(900));
  EXPECT_EQ(nodes[3].device, "vulkan:0");
  EXPECT_DOUBLE_EQ(nodes[0].link.latency_s, 0.002);
  EXPECT_NEAR(nodes[0].link.bytes_per_s, 12.5e6, 1e6);
  for (const char* bad : {"", "1G,", "0x1G", "x1G", "257x1G", "pi9:1G", "pi4:", "-1G", "nan"}) {
    EXPECT_TRUE(fails_with([&] { describe_nodes(bad, {}); }, {"--nodes got"})) << bad;
  }
  for (const char* bad : {"", "fast", "0gbit", "1gbit,-1ms", "nanms", "100"}) {
    EXPECT_TRUE(fails_with([&] { describe_link(bad); }, {"--link got"})) << bad;
  }
}

TEST(LikeFigures, OnlyNearSpeedsAreLevelled) {
  std::vector<NodeResources> nodes{
      {.speed = {11, 1, 1}}, {.speed = {4, 1, 1}}, {.speed = {9, 1, 1}}};
  level_like_figures(nodes);
  EXPECT_EQ(nodes[0].speed.read_bytes_per_s, 10);
  EXPECT_EQ(nodes[1].speed.read_bytes_per_s, 4);
  EXPECT_EQ(nodes[2].speed.read_bytes_per_s, 10);
}

}  // namespace
}  // namespace caravan
