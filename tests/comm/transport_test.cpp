#include <gtest/gtest.h>

#include <csignal>
#include <thread>

#include "base/mix.h"
#include "comm/local_cluster.h"
#include "support/expect_error.h"

namespace caravan {
namespace {

// Lengths run from nothing to several rings full.
std::vector<std::byte> message(uint64_t from, uint64_t to, uint64_t number) {
  const uint64_t key = mix64(from << 40 | to << 20 | number);
  std::vector<std::byte> bytes(number == 1 ? 2500001 : key % (uint64_t{1} << number % 17));
  uint64_t state = key;
  for (std::byte& byte : bytes) {
    state = state * 6364136223846793005 + 1;
    byte = static_cast<std::byte>(state >> 56);
  }
  return bytes;
}

// Everyone sends before anyone receives, as many messages as may be posted.
void exchange_with_all(Transport& transport, uint32_t round) {
  constexpr size_t each = Transport::max_posted;
  const uint32_t self = index_of(transport.rank());
  std::vector<std::vector<std::byte>> sent(each * transport.node_count());
  auto expected = sent;
  auto received = sent;
  for (size_t i = 0; i < sent.size(); ++i) {
    if (i / each == self) continue;
    sent[i] = message(self, i / each, round * each + i % each);
    transport.post_send(rank_at(i / each), sent[i]);
    expected[i] = message(i / each, self, round * each + i % each);
    received[i].resize(expected[i].size());
  }
  for (size_t i = 0; i < sent.size(); ++i) transport.post_receive(rank_at(i / each), received[i]);
  transport.wait();
  EXPECT_TRUE(received == expected) << "node " << self << ", round " << round;
}

TEST(SharedMemory, MessagesOfAnySizeCrossBothWaysInOrder) {
  for (const uint32_t nodes : {2U, 3U}) {
    const SharedLinks links(nodes);
    std::vector<std::jthread> threads;
    for (uint32_t node = 0; node < nodes; ++node) {
      threads.emplace_back([&links, node] {
        SharedMemoryTransport transport(links, rank_at(node), {});
        for (uint32_t round = 0; round < 20; ++round) {
          // Long enough for the others to fall asleep.
          if (round % 7 == node) std::this_thread::sleep_for(std::chrono::milliseconds(10));
          exchange_with_all(transport, round);
        }
      });
    }
  }
}

// What the coordinator hears when node 2 does this while it waits for node 1.
Error error_after(const std::function<void()>& ending) {
  const auto wait_for = [](Transport& transport, Rank peer) {
    std::byte never{};
    transport.post_receive(peer, {&never, 1});
    transport.wait();
  };
  LocalCluster cluster(3, [&](Transport& transport) {
    transport.rank() == rank_at(2) ? ending() : wait_for(transport, Rank::coordinator);
  });
  try {
    wait_for(cluster.transport(), rank_at(1));
  } catch (const Error& error) {
    EXPECT_EQ(error.node(), "local:2");
    return error;
  }
  return {ErrorKind::internal, "nothing was heard"};
}

TEST(LocalCluster, ANodesErrorReachesTheCoordinator) {
  const Error error = error_after([] { fail("a bad piece."); });
  EXPECT_EQ(error.kind(), ErrorKind::bad_input);
  EXPECT_STREQ(error.what(), "node local:2: a bad piece.");
  EXPECT_EQ(error_after([] { throw std::bad_alloc(); }).kind(), ErrorKind::does_not_fit);
}

TEST(LocalCluster, ANodeThatEndsIsLost) {
  const Error killed = error_after([] { std::raise(SIGKILL); });
  EXPECT_EQ(killed.kind(), ErrorKind::node_lost);
  EXPECT_TRUE(fails_with([&] { throw Error(killed); }, {"local:2 is lost", "signal 9"}));
}

}  // namespace
}  // namespace caravan
