#include "comm/tcp/tcp_cluster.h"

#include <gtest/gtest.h>

#include <deque>
#include <random>
#include <thread>

#include "comm/tcp/opening.h"
#include "comm/tcp/probe.h"
#include "comm/tcp/socket.h"
#include "comm/tcp/standing_worker.h"
#include "support/expect_error.h"

namespace caravan {
namespace {

constexpr std::chrono::seconds generous_timeout{60};

const Key& test_key() {
  static const Key key = Key::random();
  return key;
}

// A worker on a thread of this process. It does `work` in each plan.
class ThreadWorker {
 public:
  using Work = std::function<void(Transport&)>;

  explicit ThreadWorker(Work work, uint16_t port = 0)
      : work_(std::move(work)), worker_({"127.0.0.1", port}, test_key()), thread_([this] {
          worker_.run([this](Membership& job) { serve(job); }, [](const std::string&) {});
        }) {}
  ~ThreadWorker() { stop(); }

  void stop() { worker_.stop(); }
  const Endpoint& address() const { return worker_.address(); }

 private:
  void serve(Membership& job) {
    while (Transport* transport = job.next()) {
      try {
        work_(*transport);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::node_lost) throw;
      }
    }
  }

  Work work_;
  StandingWorker worker_;
  std::jthread thread_;
};

struct ThreadWorkers {
  ThreadWorkers(size_t count, const ThreadWorker::Work& work) {
    while (all.size() < count) addresses.push_back(all.emplace_back(work).address());
  }
  ~ThreadWorkers() {
    for (ThreadWorker& worker : all) worker.stop();
  }

  std::unique_ptr<Cluster> cluster(std::chrono::milliseconds timeout = generous_timeout) const {
    return make_tcp_cluster(addresses, test_key(), timeout);
  }

  std::deque<ThreadWorker> all;
  std::vector<Endpoint> addresses;
};

void await_byte(Transport& transport, Rank from) {
  std::byte byte{};
  transport.post_receive(from, {&byte, 1});
  transport.wait();
}

void send_byte(Transport& transport, Rank to) {
  const std::byte byte{};
  transport.post_send(to, {&byte, 1});
  transport.wait();
}

void await_coordinator(Transport& transport) { await_byte(transport, Rank::coordinator); }

template <class Action>
Error error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  return {ErrorKind::internal, "there was no error"};
}

Transport& connect_despite_losses(Cluster& cluster) {
  try {
    return cluster.connect();
  } catch (const Error&) {
    return cluster.connect();
  }
}

using Transfers = std::vector<std::vector<std::byte>>;

// Lengths lie around those at which sends are held back, joined and cut, and beyond all buffers.
Transfers seeded_transfers(uint32_t from, uint32_t to, uint32_t round) {
  constexpr size_t lengths[] = {0, 1, 4, 8, 9, 300, 4096, 16380, 16384, 65536};
  std::minstd_rand random(1 + from * 1000000 + to * 1000 + round);
  Transfers transfers(from == to ? 0 : 1 + random() % Transport::max_posted);
  for (std::vector<std::byte>& bytes : transfers) {
    const bool huge = round == 1 && &bytes == &transfers[transfers.size() / 2];
    bytes.resize(huge ? 2500000 : lengths[random() % std::size(lengths)] + random() % 2);
    for (size_t i = 0; i < bytes.size(); i += 1 + i / 64)
      bytes[i] = static_cast<std::byte>(random());
  }
  return transfers;
}

// Everyone sends before anyone receives.
void trade_seeded_transfers(Transport& transport) {
  const uint32_t self = index_of(transport.rank());
  for (uint32_t round = 0; round < 12; ++round) {
    std::vector<Transfers> sent;
    std::vector<Transfers> expected;
    for (uint32_t peer = 0; peer < transport.node_count(); ++peer) {
      expected.push_back(seeded_transfers(peer, self, round));
      sent.push_back(seeded_transfers(self, peer, round));
      for (const auto& bytes : sent.back()) transport.post_send(rank_at(peer), bytes);
    }
    std::vector<Transfers> received(expected.size());
    for (uint32_t peer = 0; peer < transport.node_count(); ++peer) {
      for (const auto& bytes : expected[peer]) received[peer].emplace_back(bytes.size());
      for (auto& bytes : received[peer]) transport.post_receive(rank_at(peer), bytes);
    }
    transport.wait();
    EXPECT_TRUE(received == expected) << "node " << self << ", round " << round;
  }
}

TEST(TcpCluster, TransfersOfAnySizeCrossEveryLinkInOrderUnderEachPlan) {
  const ThreadWorkers workers(2, [](Transport& transport) {
    trade_seeded_transfers(transport);
    send_byte(transport, Rank::coordinator);
    // This one is never read, and must not show under the next plan.
    send_byte(transport, Rank::coordinator);
    await_coordinator(transport);
  });
  const auto cluster = workers.cluster();
  for (int plan = 0; plan < 2; ++plan) {
    Transport& transport = cluster->connect();
    ASSERT_EQ(transport.node_count(), 3U);
    EXPECT_EQ(transport.name(rank_at(2)), to_string(workers.addresses[1]));
    EXPECT_GT(transport.memory(), kibibytes(512));
    EXPECT_LT(transport.memory(), mebibytes(5));
    trade_seeded_transfers(transport);
    for (const uint32_t worker : {1, 2}) await_byte(transport, rank_at(worker));
    EXPECT_FALSE(cluster->node_returned());
  }
}

TEST(TcpCluster, F14JobsBackToBackAreNeverToldBusy) {
  const ThreadWorkers workers(1, await_coordinator);
  for (int job = 0; job < 20; ++job) EXPECT_EQ(workers.cluster()->connect().node_count(), 2U);
}

TEST(TcpCluster, AWorkersOwnErrorArrivesAndItsNeighboursAreNotBlamed) {
  const ThreadWorkers workers(3, [](Transport& transport) {
    if (transport.rank() != rank_at(2)) await_byte(transport, rank_at(2));
    await_coordinator(transport);
    fail_as(ErrorKind::does_not_fit, "no room.");
  });
  const std::string name = to_string(workers.addresses[1]);
  for (int job = 0; job < 5; ++job) {
    const auto cluster = workers.cluster();
    Transport& transport = cluster->connect();
    const Error error = error_of([&] {
      send_byte(transport, rank_at(2));
      await_byte(transport, rank_at(1 + job % 3));
    });
    EXPECT_EQ(error.kind(), ErrorKind::does_not_fit);
    EXPECT_EQ(error.node(), name);
    EXPECT_EQ(error.what(), "node " + name + ": no room.");
    EXPECT_TRUE(fails_with([&] { transport.check(); }, {"no room."}));
  }
}

TEST(TcpCluster, AWorkerThatLeavesItsPlanUnaskedIsLost) {
  const ThreadWorkers workers(1, [](Transport& /*transport*/) {});
  const auto cluster = workers.cluster();
  const Error error = error_of([&] { await_byte(cluster->connect(), rank_at(1)); });
  EXPECT_EQ(error.kind(), ErrorKind::node_lost);
  EXPECT_EQ(error.node(), to_string(workers.addresses[0]));
}

TEST(TcpCluster, ALostWorkerIsLeftOutUntilItReturns) {
  const ThreadWorker staying(await_coordinator);
  std::optional<ThreadWorker> leaving;
  leaving.emplace([&](Transport& transport) {
    await_coordinator(transport);
    leaving->stop();
    throw Error(ErrorKind::interrupted, "interrupted.");
  });
  const Endpoint address = leaving->address();
  const auto cluster = make_tcp_cluster({address, staying.address()}, test_key(), generous_timeout);
  Transport& first = cluster->connect();
  const Error loss = error_of([&] {
    send_byte(first, rank_at(1));
    await_byte(first, rank_at(2));
  });
  EXPECT_EQ(loss.kind(), ErrorKind::node_lost);
  EXPECT_EQ(loss.node(), to_string(address));
  leaving.reset();
  // It may have been taken again just before it stopped.
  EXPECT_EQ(connect_despite_losses(*cluster).name(rank_at(1)), to_string(staying.address()));
  EXPECT_FALSE(cluster->node_returned());

  leaving.emplace(await_coordinator, address.port);
  while (!cluster->node_returned()) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  Transport& last = cluster->connect();
  ASSERT_EQ(last.node_count(), 3U);
  EXPECT_EQ(last.name(rank_at(1)), to_string(address));
  EXPECT_FALSE(cluster->node_returned());
}

TEST(TcpCluster, F17ASlowWorkerIsNotADeadOne) {
  constexpr std::chrono::milliseconds timeout{1500};
  std::vector<std::byte> weights(8 << 20);
  const ThreadWorkers workers(1, [&](Transport& transport) {
    std::this_thread::sleep_for(2 * timeout);
    std::vector<std::byte> received(weights.size());
    transport.post_receive(Rank::coordinator, received);
    transport.wait();
    send_byte(transport, Rank::coordinator);
    await_coordinator(transport);
  });
  const auto cluster = workers.cluster(timeout);
  Transport& transport = cluster->connect();
  transport.post_send(rank_at(1), weights);
  EXPECT_NO_THROW(await_byte(transport, rank_at(1)));
}

TEST(Probe, TellsEachStateAndDisturbsNoJob) {
  Endpoint address;
  const auto state = [&](const Key& key) {
    return probe_workers({address}, key, generous_timeout).at(0).state;
  };
  {
    const ThreadWorkers workers(1, await_coordinator);
    address = workers.addresses[0];
    EXPECT_EQ(state(test_key()), WorkerState::free);
    EXPECT_EQ(state(Key::random()), WorkerState::wrong_key);
    EXPECT_EQ(state(Key()), WorkerState::wrong_key);
    EXPECT_NE(probe_worker(address, Key(), generous_timeout).version, "");
    const auto cluster = workers.cluster();
    Transport& transport = cluster->connect();
    EXPECT_EQ(state(test_key()), WorkerState::busy);
    EXPECT_NO_THROW(transport.check());
  }
  EXPECT_EQ(state(test_key()), WorkerState::unreachable);
}

// Through a tunnel, one address may lead the coordinator and a worker to different workers.
TEST(TcpCluster, AWorkerTakesNoLinkThatIsMeantForAnother) {
  const ThreadWorkers workers(1, await_coordinator);
  const tcp::Tls tls(test_key());
  const tcp::Patience patience(generous_timeout);
  const auto ask = [&](const tcp::Message& request) {
    tcp::Opening opening(tcp::connect_to(workers.addresses[0], patience), tls, request);
    tcp::finish_opening(opening, patience);
    return opening;
  };
  using enum tcp::Answer::Kind;
  const tcp::Opening control = ask(tcp::Join{.job = 7, .seat = 1, .peer_timeout_ms = 60000});
  EXPECT_EQ(ask(tcp::Attach{.job = 7, .epoch = 1, .seat = 0}).answer().kind, another_seat);
  EXPECT_EQ(ask(tcp::Attach{.job = 8, .epoch = 1, .seat = 1}).answer().kind, no_such_job);
  EXPECT_EQ(ask(tcp::Attach{.job = 7, .epoch = 1, .seat = 1}).answer().kind, welcome);
}

TEST(TcpCluster, AWorkerTakesNoJobWithoutADeadline) {
  const ThreadWorkers workers(1, await_coordinator);
  for (const std::chrono::hours timeout : {std::chrono::hours(0), std::chrono::hours(2)}) {
    EXPECT_EQ(error_of([&] { workers.cluster(timeout); }).node(), to_string(workers.addresses[0]));
  }
  EXPECT_EQ(workers.cluster()->connect().node_count(), 2);
}

}  // namespace
}  // namespace caravan
