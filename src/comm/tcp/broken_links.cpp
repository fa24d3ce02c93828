#include "comm/tcp/broken_links.h"

#include <algorithm>

namespace caravan::tcp {
namespace {

Duration pause_after(uint32_t breaks) { return Duration{500} * (1 << std::min(breaks, 8U)); }

}  // namespace

void BrokenLinks::add(uint32_t dialer, uint32_t listener, Clock::time_point now) {
  const auto known = std::ranges::find_if(
      pairs_, [=](const Pair& pair) { return pair.dialer == dialer && pair.listener == listener; });
  Pair& pair = known != pairs_.end() ? *known : pairs_.emplace_back(Pair{dialer, listener});
  pair.broken = true;
  pair.next_try = now + pause_after(++pair.breaks);
}

void BrokenLinks::mend(uint32_t dialer, uint32_t listener) {
  for (Pair& pair : pairs_) pair.broken &= pair.dialer != dialer || pair.listener != listener;
}

void BrokenLinks::mend_all_of(uint32_t seat) {
  for (Pair& pair : pairs_) pair.broken &= pair.dialer != seat && pair.listener != seat;
}

void BrokenLinks::leave_out(std::vector<uint32_t>& seats) const {
  const auto broken_links_of = [&](uint32_t seat) {
    return std::ranges::count_if(pairs_, [&](const Pair& pair) {
      const uint32_t other = pair.dialer == seat ? pair.listener : pair.dialer;
      return pair.broken && (pair.dialer == seat || pair.listener == seat) &&
             std::ranges::count(seats, other) > 0;
    });
  };
  while (!seats.empty()) {
    const uint32_t worst = *std::ranges::max_element(
        seats, {}, [&](uint32_t seat) { return std::pair(broken_links_of(seat), seat); });
    if (broken_links_of(worst) == 0) return;
    std::erase(seats, worst);
  }
}

const BrokenLinks::Pair* BrokenLinks::next_to_try(Clock::time_point now) {
  for (Pair& pair : pairs_) {
    if (!pair.broken || now < pair.next_try) continue;
    pair.next_try = now + pause_after(pair.breaks);
    return &pair;
  }
  return nullptr;
}

}  // namespace caravan::tcp
