#pragma once

#include <cstdint>
#include <vector>

#include "comm/tcp/waiting.h"

namespace caravan::tcp {

/// The pairs of workers that both reach the coordinator, but not each other. Workers are seats.
class BrokenLinks {
 public:
  struct Pair {
    uint32_t dialer = 0;
    uint32_t listener = 0;
    bool broken = true;
    uint32_t breaks = 0;
    Clock::time_point next_try;
  };

  void add(uint32_t dialer, uint32_t listener, Clock::time_point now);
  void mend(uint32_t dialer, uint32_t listener);
  /// For a worker that has been away, and may be on another network now.
  void mend_all_of(uint32_t seat);

  /// Leaves out workers until no broken link remains: first the one with the most, and of equals
  /// the last. It allocates nothing.
  void leave_out(std::vector<uint32_t>& seats) const;

  /// A broken link that is due to be tried again, if any. One that breaks often is tried seldom.
  const Pair* next_to_try(Clock::time_point now);

 private:
  std::vector<Pair> pairs_;
};

}  // namespace caravan::tcp
