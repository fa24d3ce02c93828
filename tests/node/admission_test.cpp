#include "node/admission.h"

#include <gtest/gtest.h>

#include "node/scripted_link.h"
#include "program/layout.h"
#include "support/expect_error.h"
#include "support/small_program.h"

namespace caravan {
namespace {

Assignment second_nodes_share(double proportion, const Capacity& capacity) {
  const std::shared_ptr<const Program> program = small_program();
  const std::vector<double> shares{1, proportion};
  return {program, cut_program(*program, shares), rank_at(1), capacity};
}

Assignment admit_within(Bytes budget, const Assignment& assignment) {
  NodeOptions options;
  options.given_resources.emplace().budget = budget;
  ScriptedLink link(rank_at(1), assignment);
  return receive_assignment(link, options);
}

TEST(Admission, AShareBeyondTheBudgetIsRefusedWithTheBudget) {
  const Assignment share = second_nodes_share(1, {4096, 1, 8, 1, CacheType::f16});
  const Bytes arena = lay_out(share, {1}).total();
  EXPECT_TRUE(fails_with([&] { admit_within(arena, share); }, {"needs", to_string(arena)}));
  EXPECT_EQ(admit_within(arena + mebibytes(32), share).cut.working, share.cut.working);
}

TEST(Admission, AMalformedMessageNamesItsSender) {
  ScriptedLink link(rank_at(1), std::string("no assignment"));
  EXPECT_TRUE(fails_with([&] { receive_assignment(link, {}); }, {"desk sent a malformed message"}));
}

TEST(Admission, AnIdleNodeNeedsNoBudgetButTakesNoVastOrders) {
  const Assignment usual = second_nodes_share(0, {8192, 8, 512, 8, CacheType::f16});
  EXPECT_EQ(admit_within({1}, usual).stage(), nullptr);
  // Each Step would have 512 MiB of page tables.
  const Assignment vast = second_nodes_share(0, {1 << 20, 2048, 8, 1, CacheType::f16});
  EXPECT_TRUE(fails_with([&] { admit_within(mebibytes(100), vast); }, {"needs", "budget"}));
}

}  // namespace
}  // namespace caravan
