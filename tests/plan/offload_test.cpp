#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "plan/described.h"
#include "plan/plan.h"
#include "plan/tower.h"
#include "program/device_layout.h"
#include "support/expect_error.h"

namespace caravan {
namespace {

// Of the default tower: seven matrices at 18 bytes for 32, and 512 positions of keys and values.
constexpr double tower_layer_bytes =
    2048.0 * (2 * 2048 + 2 * 512 + 3 * 8192) * 18 / 32 + 512 * 2 * 512 * 2;

class Offloading : public testing::Test {
 protected:
  void cards_with_room_for(const std::vector<double>& layers) {
    nodes = describe_nodes(fmt::format("{}xgpu:1G", layers.size()), describe_link("40gbit,2us"));
    for (size_t i = 0; i < layers.size(); ++i) {
      nodes[i].budget =
          gpu_driver_memory + Bytes{static_cast<uint64_t>(layers[i] * tower_layer_bytes)};
    }
    put_cards_in_one_machine(nodes, mebibytes(4096));
  }
  Plan plan() const { return make_plan(program, nodes, wishes); }
  static Range cpu_layers(const Plan& made) {
    return made.cut.works(Rank::coordinator) ? made.cut.stages[made.cut.stage_of[0]].layers
                                             : Range();
  }

  std::shared_ptr<const Program> program = tower({.vocabulary = 64});
  std::vector<NodeResources> nodes;
  PlanWishes wishes{.capacity = {512, 1, 16, 1, CacheType::f16}, .split = Split::automatic};
};

TEST_F(Offloading, ASlowCardStillGetsAllThatItCanHold) {
  cards_with_room_for({8.5});
  nodes[1].speed = {1e8, 1e9, 1e9};
  const Plan made = plan();
  EXPECT_FALSE(made.shows(0));
  EXPECT_EQ(made.note, "");
}

TEST_F(Offloading, F2ACardWithRoomForTheWeightsAloneGetsFewerLayers) {
  cards_with_room_for({7.9});
  const Plan made = plan();
  EXPECT_EQ(cpu_layers(made), (Range{0, 1}));
  EXPECT_THAT(made.note, testing::HasSubstr("1 of 8 layers"));

  wishes.gpu_layers = 99;
  EXPECT_TRUE(fails_with([&] { plan(); }, {"gpu:0 needs", "and has", "without -ngl"}));
}

TEST_F(Offloading, AnUnaskedContextIsShortenedFirstButNotBelow2048) {
  wishes.capacity.context = 8192;
  cards_with_room_for({10});
  const Plan shortened = plan();
  EXPECT_FALSE(shortened.shows(0));
  EXPECT_THAT(shortened.capacity.context, testing::AllOf(testing::Ge(2048), testing::Lt(8192)));

  cards_with_room_for({8.3});
  EXPECT_TRUE(plan().shows(0));
  EXPECT_EQ(plan().capacity.context, 8192);
}

TEST_F(Offloading, TheUserMayCountTheLayers) {
  cards_with_room_for({20, 20});
  wishes.split = Split::tensor;
  wishes.gpu_layers = 3;
  const Plan made = plan();
  EXPECT_EQ(cpu_layers(made), (Range{0, 5}));
  EXPECT_EQ(made.cut.stages.back().nodes.size(), 2);
}

TEST_F(Offloading, CardsGetTheLongerEndWithoutExoticWeights) {
  cards_with_room_for({20});
  for (const auto& [tensor, layers] : {std::pair("blk.1.ffn_up", Range{0, 2}),
                                       {"blk.6.attn_v", Range{6, 8}},
                                       {"output.", Range{8, 8}},
                                       {"blk.", Range{0, 8}}}) {
    program = tower({.vocabulary = 64, .exotic = tensor});
    const Plan made = plan();
    EXPECT_EQ(cpu_layers(made), layers) << tensor;
    EXPECT_THAT(made.note, testing::HasSubstr("IQ2_XS"));
  }
}

TEST_F(Offloading, ALimitOnBuffersIsKept) {
  cards_with_room_for({100});
  nodes[1].gpu->limits = {mebibytes(40), 4 + 5};
  const Plan made = plan();
  EXPECT_THAT(cpu_layers(made).size(), testing::AllOf(testing::Ge(3), testing::Lt(8)));

  wishes.gpu_layers = 8;
  EXPECT_TRUE(fails_with([&] { plan(); }, {"on gpu:0", "the device allows 9"}));
}

TEST_F(Offloading, AnyCardsStayWithinTheirMemoryAndLeaveTheCpuLittle) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::vector<double> rooms(1 + random() % 3);
    double whole_layers = 0;
    for (double& room : rooms) {
      room = static_cast<double>(random() % 5) + 0.3;
      whole_layers += std::floor(room);
    }
    cards_with_room_for(rooms);
    const Plan made = plan();
    EXPECT_LE(cpu_layers(made).size(), std::max(8 - whole_layers, 0.0));
    for (uint32_t card = 1; card < nodes.size(); ++card) {
      if (!made.cut.works(rank_at(card))) continue;
      const DeviceLayout layout =
          lay_out_on_device(made.assignment(rank_at(card)), nodes[card].gpu->limits);
      EXPECT_LE(layout.device_bytes() + gpu_driver_memory, nodes[card].budget);
    }
  }
}

}  // namespace
}  // namespace caravan
