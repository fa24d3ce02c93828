#include "os/interrupt.h"

#include <atomic>
#include <csignal>

#include "base/error.h"

namespace caravan {
namespace {

std::atomic<int> caught_signal{0};

}  // namespace

void catch_interrupts() {
  struct sigaction action {};
  action.sa_handler = [](int signal) { caught_signal = signal; };
  // No SA_RESTART: a blocked call must return to see the flag.
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction previous {};
    ::sigaction(signal, &action, &previous);
    if (signal == SIGHUP && previous.sa_handler == SIG_IGN) std::signal(signal, SIG_IGN);  // nohup
  }
}

int interrupting_signal() { return caught_signal.load(std::memory_order_relaxed); }

void throw_if_interrupted() {
  if (interrupting_signal() != 0) fail_as(ErrorKind::interrupted, "interrupted.");
}

}  // namespace caravan
