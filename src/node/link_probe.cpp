#include "node/link_probe.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "os/stopwatch.h"

namespace caravan {
namespace {

// Each message starts with the size of those that follow it, and zero ends the probe.
constexpr uint32_t ping_bytes = 16;
constexpr uint32_t least_bulk_bytes = 8 << 10;
constexpr uint32_t most_bulk_bytes = 512 << 10;

// A transfer this long shows the rate, whatever the timers and the scheduler add.
constexpr double telling_transfer_s = 0.002;

using OneWay = FunctionRef<double(uint32_t)>;

double typical_latency(OneWay one_way_seconds) {
  std::vector<double> times;
  for (double spent = 0; times.size() < 3 || (times.size() < 24 && spent < 0.004);) {
    spent += times.emplace_back(one_way_seconds(ping_bytes));
  }
  // The first ones wake the peer up.
  std::ranges::sort(times);
  return times[times.size() / 3];
}

// The first try may be slowed by TCP's growing window, and any by another program.
double best_time(OneWay one_way_seconds, uint32_t bytes) {
  const double first = one_way_seconds(bytes);
  const double second = one_way_seconds(bytes);
  const double best = std::min(first, second);
  const bool agree = std::abs(first - second) < 0.2 * best;
  return agree ? best : std::min(best, one_way_seconds(bytes));
}

class Prober {
 public:
  Prober(Transport& transport, Rank peer) : transport_(transport), peer_(peer) {}

  double one_way_seconds(uint32_t bytes) {
    if (bytes != message_.size()) announce(bytes);
    return bounce(bytes);
  }

  void announce(uint32_t bytes) {
    bounce(bytes);
    message_.resize(bytes);
  }

  double sending_seconds() {
    std::ranges::sort(sending_times_);
    return sending_times_[sending_times_.size() / 3];
  }

 private:
  // The reply to a change of size is a mere ping.
  double bounce(uint32_t next_bytes) {
    std::memcpy(message_.data(), &next_bytes, sizeof next_bytes);
    reply_.resize(next_bytes == message_.size() ? next_bytes : ping_bytes);
    const Stopwatch watch;
    transport_.post_send(peer_, message_);
    if (message_.size() == ping_bytes) sending_times_.push_back(watch.seconds());
    transport_.post_receive(peer_, reply_);
    transport_.wait();
    return watch.seconds() / 2;
  }

  Transport& transport_;
  Rank peer_;
  std::vector<std::byte> message_ = std::vector<std::byte>(ping_bytes);
  std::vector<std::byte> reply_;
  std::vector<double> sending_times_;
};

}  // namespace

Link fit_link(OneWay one_way_seconds) {
  Link link{.latency_s = typical_latency(one_way_seconds)};
  const double least_bulk_s = best_time(one_way_seconds, least_bulk_bytes);
  double seconds = least_bulk_s;
  // The rate is the slope between two sizes, which neither latency nor a shaper's burst tilts.
  for (uint32_t bytes = 4 * least_bulk_bytes; bytes <= most_bulk_bytes; bytes *= 4) {
    const double shorter_s = std::exchange(seconds, best_time(one_way_seconds, bytes));
    link.bytes_per_s = seconds > shorter_s ? 0.75 * bytes / (seconds - shorter_s)
                                           : bytes / std::max(seconds, 1e-9);
    // If something held up the shorter message, the slope is far above what the longer one shows.
    if (seconds > link.latency_s) {
      link.bytes_per_s = std::min(link.bytes_per_s, 2.0 * bytes / (seconds - link.latency_s));
    }
    if (seconds - link.latency_s > std::max(telling_transfer_s, link.latency_s / 2)) break;
  }
  const double paid_bytes = (least_bulk_s - link.latency_s) * link.bytes_per_s;
  link.burst_bytes = std::clamp<double>(least_bulk_bytes - paid_bytes, 0, least_bulk_bytes);
  return link;
}

Link measure_link(Transport& transport, Rank peer) {
  Prober prober(transport, peer);
  Link link = fit_link([&](uint32_t bytes) { return prober.one_way_seconds(bytes); });
  prober.announce(0);
  link.message_s = std::min(prober.sending_seconds(), link.latency_s);
  return link;
}

void echo_link_probe(Transport& transport, Rank peer) {
  std::vector<std::byte> message;
  for (uint32_t bytes = ping_bytes; bytes != 0;) {
    message.resize(bytes);
    transport.post_receive(peer, message);
    transport.wait();
    std::memcpy(&bytes, message.data(), sizeof bytes);
    if (bytes != 0 && (bytes < ping_bytes || bytes > most_bulk_bytes)) {
      fail("{} tests its link with {} bytes. Run one version on all nodes.", transport.name(peer),
           bytes);
    }
    transport.post_send(peer,
                        std::span(message).first(bytes == message.size() ? bytes : ping_bytes));
    transport.wait();
  }
}

}  // namespace caravan
