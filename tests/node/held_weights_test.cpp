#include "node/held_weights.h"

#include <gtest/gtest.h>

#include <random>

#include "base/mix.h"
#include "program/streaming.h"
#include "support/small_program.h"

namespace caravan {
namespace {

class SeededPlans : public testing::TestWithParam<uint32_t> {
 protected:
  Assignment random_share() {
    std::vector<double> shares(3);
    for (double& share : shares) share = 1 + random() % 5;
    return {program, cut_program(*program, shares), rank_at(1), {64, 1, 8, 1, CacheType::f16}};
  }

  void move_to(const Assignment& next) {
    held.move_to(next, [&] { return std::make_shared<Arena>(next, lay_out(next, {1})); });
  }

  // Stands for a packed piece.
  std::vector<std::byte> content(uint32_t index) const {
    const Piece piece = grid[index];
    std::vector<std::byte> bytes(piece.blocks.size() * block_bytes(piece));
    for (size_t i = 0; i < bytes.size(); i += 61) bytes[i] = std::byte(mix64(index << 20 | i));
    return bytes;
  }

  uint64_t block_bytes(const Piece& piece) const {
    return held_block_bytes((*program)[piece.weight]);
  }

  void expect_content(uint32_t index, BlockSet blocks) const {
    const Piece piece = grid[index];
    const std::vector<std::byte> expected = content(index);
    for_each_run(blocks, [&](Range run) {
      std::vector<std::byte> bytes(run.size() * block_bytes(piece));
      held.store().read_packed(grid.part(piece, run), bytes.data());
      EXPECT_TRUE(std::equal(bytes.begin(), bytes.end(), &expected[run.begin * block_bytes(piece)]))
          << (*program)[piece.weight].name;
    });
  }

  std::mt19937 random{GetParam()};
  // The output matrix makes two pieces and a ragged end.
  const std::shared_ptr<const Program> program =
      small_program({.hidden = 320, .vocabulary = 2500, .type = WeightType::q4_0});
  const PieceGrid grid{*program};
  HeldWeights held;
};

INSTANTIATE_TEST_SUITE_P(Seeds, SeededPlans, testing::Range(0U, 8U));

TEST_P(SeededPlans, KeepExactlyTheRowsThatStayEvenIfLoadingWasCutShort) {
  std::vector<BlockSet> loaded(grid.size());
  for (int plan = 0; plan < 4; ++plan) {
    const Assignment share = random_share();
    held.set_aside();
    move_to(share);
    for (uint32_t index = 0; index < grid.size(); ++index) {
      const BlockSet own = blocks_held(share, grid[index]);
      loaded[index] &= own;
      ASSERT_EQ(held.missing(index), own & ~loaded[index]);
      expect_content(index, loaded[index]);
      if (random() % 4 == 0) continue;
      held.load_packed(index, held.missing(index), content(index));
      loaded[index] = own;
    }
  }
}

TEST_P(SeededPlans, StreamWithinAnyMemoryAndGiveEachTileItsOwnPlace) {
  Assignment share = random_share();
  const Bytes whole = lay_out(share, {1}).weight_bytes;
  const Bytes least = least_weight_memory(share);
  ASSERT_LT(least, whole);
  share.weight_memory = {least.count + random() % (whole.count - least.count)};
  move_to(share);
  const Layout& layout = dynamic_cast<Arena&>(held.store()).layout();
  EXPECT_LE(layout.weight_bytes, *share.weight_memory);
  EXPECT_GE(layout.weight_bytes + layout.streamed_bytes, whole);
  const std::vector<uint32_t> pieces = grid.pieces_held(share);
  for (const uint32_t index : pieces) held.load_packed(index, held.missing(index), content(index));
  for (const uint32_t index : pieces) expect_content(index, blocks_held(share, grid[index]));
}

}  // namespace
}  // namespace caravan
