#include <gtest/gtest.h>
#include <sys/socket.h>

#include <random>
#include <set>

#include "comm/tcp/broken_links.h"
#include "comm/tcp/control_link.h"
#include "comm/tcp/opening.h"
#include "support/expect_error.h"

namespace caravan::tcp {
namespace {

TEST(Endpoints, AreReadAsPeopleWriteThem) {
  const std::vector<Endpoint> expected{{"pi1", 9990},       {"Pi-2.local", 80},
                                       {"10.0.0.7", 65535}, {"fd00::1", 9990},
                                       {"::1", 1},          {"fe80::2%eth0", 9990}};
  EXPECT_EQ(
      parse_endpoints(" pi1,Pi-2.local:80, 10.0.0.7:65535\r\n[fd00::1] [::1]:1,fe80::2%eth0,"),
      expected);
  for (const Endpoint& endpoint : expected) {
    EXPECT_EQ(parse_endpoints(to_string(endpoint)), std::vector{endpoint});
  }
  for (const char* bad : {"", ",", ":9990", "pi:", "pi:0", "pi:65536", "pi:-1", "pi:9x", "[::1",
                          "[", "[::1]9", "[pi]:9", "http://pi:9990", "a:1:2", "user@pi"}) {
    EXPECT_TRUE(fails_with([&] { parse_endpoints(bad); }, {"HOST:PORT"})) << bad;
  }
}

// Both ends of a connection, driven by one thread.
struct OpenedPair {
  OpenedPair(const Tls& dialer_tls, const Tls& listener_tls) {
    std::array<int, 2> ends{};
    EXPECT_EQ(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
    dialer.emplace(Descriptor(ends[0]), dialer_tls, Visit{});
    listener.emplace(Descriptor(ends[1]), listener_tls);
    while (!listener->advance()) dialer->advance();
  }

  std::optional<Opening> dialer;
  std::optional<Opening> listener;
};

TEST(Tls, UsesChaCha20UnlessBothEndsHaveFastAes) {
  const Key key = Key::random();
  for (const bool dialer_aes : {false, true}) {
    for (const bool listener_aes : {false, true}) {
      const Tls dialer(key, dialer_aes);
      const Tls listener(key, listener_aes);
      EXPECT_EQ(
          OpenedPair(dialer, listener).dialer->channel().cipher(),
          dialer_aes && listener_aes ? "TLS_AES_128_GCM_SHA256" : "TLS_CHACHA20_POLY1305_SHA256");
    }
  }
}

TEST(Channel, OutlastsItsFirstKeyAndRefusesForgedBytes) {
  const Tls tls(Key::random());
  const OpenedPair pair(tls, tls);
  Channel& from = pair.dialer->channel();
  Channel& to = pair.listener->channel();
  for (uint32_t sent = 0; sent < 17000; ++sent) {
    from.write(std::as_bytes(std::span(&sent, 1)));
    ASSERT_TRUE(from.flush());
    uint32_t received = 0;
    ASSERT_EQ(to.read(std::as_writable_bytes(std::span(&received, 1))), sizeof received);
    ASSERT_EQ(received, sent);
  }
  from.write_plain(std::string("\x17\x03\x03\x00\x20", 5) + std::string(32, 'x'));
  from.flush();
  EXPECT_THROW(to.read_frame(), LinkFailure);
}

TEST(ControlLink, LastWordsAreHeardThoughABeatCannotBeSent) {
  const Tls tls(Key::random());
  OpenedPair pair(tls, tls);
  ControlLink link(pair.dialer->take_channel(), Duration{100});
  send_message(pair.listener->channel(), Farewell{});
  pair.listener.reset();
  link.call(1);
  bool heard = false;
  const auto hear = [&](const Message& said) { heard = std::holds_alternative<Farewell>(said); };
  EXPECT_THROW(link.tend(hear), LinkFailure);
  EXPECT_TRUE(heard);
}

TEST(Channel, RefusesMalformedAndOversizedMessages) {
  const Tls tls(Key::random());
  const OpenedPair pair(tls, tls);
  Channel& from = pair.dialer->channel();
  const std::array unknown_kind{std::byte{200}};
  from.write_frame(unknown_kind);
  const uint32_t huge = 1 << 30;
  from.write(std::as_bytes(std::span(&huge, 1)));
  from.flush();
  EXPECT_THROW(receive_message(pair.listener->channel()), LinkFailure);
  EXPECT_THROW(receive_message(pair.listener->channel()), LinkFailure);
}

TEST(Dials, GoOneWayAndNeverToTheCoordinatorOrToAnotherMachinesLoopback) {
  const std::vector<Member> members{
      {}, {"", {"10.0.0.2"}}, {"", {"127.0.0.1"}}, {"", {"10.0.0.3"}}, {"", {"::1"}}};
  for (uint32_t a = 0; a < members.size(); ++a) {
    EXPECT_FALSE(dials(members, rank_at(a), Rank::coordinator));
    for (uint32_t b = 0; b < a; ++b) {
      EXPECT_NE(dials(members, rank_at(a), rank_at(b)), dials(members, rank_at(b), rank_at(a)));
    }
  }
  EXPECT_TRUE(dials(members, rank_at(2), rank_at(1)));
  EXPECT_TRUE(dials(members, rank_at(4), rank_at(3)));
}

std::vector<uint32_t> seats_kept(const BrokenLinks& links, std::vector<uint32_t> seats) {
  links.leave_out(seats);
  return seats;
}

TEST(BrokenLinks, CostTheLaterEndOrTheWorkerThatHasMost) {
  using Seats = std::vector<uint32_t>;
  const Clock::time_point now;
  BrokenLinks links;
  links.add(0, 1, now);
  EXPECT_EQ(seats_kept(links, {0, 1, 2}), (Seats{0, 2}));
  EXPECT_EQ(seats_kept(links, {1, 2}), (Seats{1, 2}));
  EXPECT_EQ(links.next_to_try(now), nullptr);
  EXPECT_NE(links.next_to_try(now + std::chrono::seconds(2)), nullptr);
  EXPECT_EQ(links.next_to_try(now + std::chrono::seconds(2)), nullptr);
  links.add(0, 2, now);
  EXPECT_EQ(seats_kept(links, {0, 1, 2}), (Seats{1, 2}));
  links.mend(0, 1);
  EXPECT_EQ(seats_kept(links, {0, 1, 2}), (Seats{0, 1}));
  links.mend_all_of(2);
  EXPECT_EQ(seats_kept(links, {0, 1, 2}), (Seats{0, 1, 2}));
}

TEST(BrokenLinks, NoneRemainsAndEachCostsAtMostOneWorker) {
  for (uint32_t seed = 1; seed <= 200; ++seed) {
    std::mt19937 random(seed);
    BrokenLinks links;
    std::set<std::pair<uint32_t, uint32_t>> broken;
    for (uint32_t count = random() % 8; count > 0; --count) {
      const uint32_t dialer = random() % 6;
      const uint32_t listener = (dialer + 1 + random() % 5) % 6;
      links.add(dialer, listener, {});
      broken.emplace(dialer, listener);
    }
    const std::vector<uint32_t> kept = seats_kept(links, {0, 1, 2, 3, 4, 5});
    EXPECT_GE(kept.size() + broken.size(), 6U) << "seed " << seed;
    for (const uint32_t a : kept) {
      for (const uint32_t b : kept) EXPECT_FALSE(broken.contains({a, b})) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace caravan::tcp
