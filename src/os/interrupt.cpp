#include "os/interrupt.h"

#include <atomic>
#include <chrono>
#include <csignal>

#include "base/error.h"
#include "os/ctrl_c.h"

namespace caravan {
namespace {

std::atomic<int> caught_signal{0};

using PressClock = std::chrono::steady_clock;
constexpr PressClock::time_point never_pressed{};
std::atomic<PressClock::time_point> first_press{never_pressed};
std::atomic<CtrlC::Effect> press_effect{CtrlC::Effect::request};

void hear_ctrl_c(int signal) {
  constexpr std::chrono::seconds patience{2};
  const PressClock::time_point now = PressClock::now();
  if (first_press.load() == never_pressed) first_press = now;
  if (press_effect == CtrlC::Effect::interrupt || now - first_press.load() > patience) {
    int none = 0;
    caught_signal.compare_exchange_strong(none, signal);
  }
}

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

CtrlC::CtrlC() {
  struct sigaction action {};
  action.sa_handler = hear_ctrl_c;
  ::sigaction(SIGINT, &action, nullptr);
}

CtrlC::~CtrlC() { catch_interrupts(); }

void CtrlC::set_effect(Effect effect) {
  press_effect = effect;
  int from_ctrl_c = SIGINT;
  if (was_pressed()) caught_signal.compare_exchange_strong(from_ctrl_c, 0);
}

void CtrlC::reset() {
  set_effect(Effect::request);
  first_press = never_pressed;
}

bool CtrlC::was_pressed() { return first_press.load() != never_pressed; }

}  // namespace caravan
