#include "node/admission.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "base/wire.h"
#include "comm/stream_transport.h"
#include "program/layout.h"
#include "support/expect_error.h"
#include "support/small_program.h"

namespace caravan {
namespace {

// Node 1's link to a coordinator that sends one Assignment.
class AssigningLink final : public StreamTransport {
 public:
  explicit AssigningLink(const Assignment& assignment)
      : StreamTransport(rank_at(1), {"coordinator", "worker"}) {
    std::vector<std::byte> message;
    WireWriter(message).put(assignment);
    WireWriter(bytes_).put(message);
  }

  Bytes memory() const override { return {}; }
  void check() override {}

 private:
  size_t write_some(Rank /*to*/, std::span<const std::byte> data) override { return data.size(); }
  size_t read_some(Rank /*from*/, std::span<std::byte> data) override {
    const size_t count = std::min(data.size(), bytes_.size() - read_);
    std::copy_n(bytes_.data() + read_, count, data.data());
    read_ += count;
    return count;
  }
  void sleep() override { fail("the coordinator has no more to say."); }

  std::vector<std::byte> bytes_;
  size_t read_ = 0;
};

Assignment second_nodes_share(double proportion, const Capacity& capacity) {
  const std::shared_ptr<const Program> program = small_program();
  const std::vector<double> shares{1, proportion};
  return {program, cut_program(*program, shares), rank_at(1), capacity};
}

Assignment admit_within(Bytes budget, const Assignment& assignment) {
  NodeOptions options;
  options.given_resources.emplace().budget = budget;
  AssigningLink link(assignment);
  return receive_assignment(link, options);
}

TEST(Admission, AShareBeyondTheBudgetIsRefusedWithTheBudget) {
  const Assignment share = second_nodes_share(1, {4096, 1, 8, 1, CacheType::f16});
  const Bytes arena = lay_out(share, {1}).total();
  EXPECT_TRUE(fails_with([&] { admit_within(arena, share); }, {"needs", to_string(arena)}));
  EXPECT_EQ(admit_within(arena + mebibytes(32), share).cut.working, share.cut.working);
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
