#include "comm/tcp/remote_worker.h"

#include <algorithm>
#include <array>

#include "base/utf8.h"
#include "comm/tcp/opening.h"
#include "comm/tcp/socket.h"

namespace caravan::tcp {
namespace {

constexpr Duration redial_period{250};
constexpr std::chrono::minutes steady_stay{1};

// Each return costs the job a pause, so a worker that is lost again and again must wait its turn.
Duration quarantine_after(uint32_t short_stays) {
  constexpr uint32_t forgiven = 3;
  if (short_stays <= forgiven) return {};
  return Duration{1000} * (1 << std::min(short_stays - forgiven - 1, 5U));
}

Error last_words(const std::string& name, const Farewell& farewell) {
  const std::string message = printable(farewell.message, 4096);
  const bool own_failure =
      farewell.kind == ErrorKind::bad_input || farewell.kind == ErrorKind::usage ||
      farewell.kind == ErrorKind::does_not_fit || farewell.kind == ErrorKind::internal;
  if (own_failure) return {farewell.kind, fmt::format("node {}: {}", name, message), name};
  return {ErrorKind::node_lost, fmt::format("node {} is lost: {}", name, message), name};
}

}  // namespace

RemoteWorker::RemoteWorker(Endpoint endpoint, uint32_t seat, JobTerms& terms)
    : endpoint_(std::move(endpoint)), seat_(seat), terms_(terms), thread_([this] { run(); }) {}

RemoteWorker::~RemoteWorker() {
  send(Farewell{});
  stop_.ring();
  thread_.join();
}

RemoteWorker::View RemoteWorker::view() const {
  const std::scoped_lock lock(mutex_);
  return view_;
}

uint32_t RemoteWorker::stay() const {
  const std::scoped_lock lock(mutex_);
  return view_.stay;
}

std::vector<uint32_t> RemoteWorker::take_reached() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(reached_, {});
}

void RemoteWorker::send(const Message& message) {
  const std::scoped_lock lock(mutex_);
  if (link_) link_->send(message);
}

void RemoteWorker::call(uint32_t roll_call) {
  const std::scoped_lock lock(mutex_);
  if (link_) link_->call(roll_call);
}

void RemoteWorker::dismiss(const Error& loss) {
  const std::scoped_lock lock(mutex_);
  if (view_.stay == 0) return;
  view_.stay = 0;
  view_.loss = loss;
  wake_.ring();
  terms_.news.ring();
}

void RemoteWorker::run() {
  uint32_t short_stays = 0;
  const auto refused = [this](const Error& refusal) {
    {
      const std::scoped_lock lock(mutex_);
      view_.refusal = refusal;
      ++view_.failed_dials;
    }
    terms_.news.ring();
    pause(redial_period, true);
  };
  while (!stop_.rung()) {
    try {
      join();
    } catch (const Error& error) {
      refused(error);
      continue;
    } catch (const std::exception& error) {
      const std::string message = explain_refusal(name(), LinkFailure(error.what()));
      refused({ErrorKind::node_lost, message, name()});
      continue;
    }
    const Clock::time_point joined = Clock::now();
    stay_until_lost();
    short_stays = Clock::now() - joined < steady_stay ? short_stays + 1 : 0;
    pause(quarantine_after(short_stays), false);
  }
}

void RemoteWorker::join() {
  try {
    const Patience patience(dial_limit(terms_.peer_timeout), &stop_);
    Descriptor socket = connect_to(endpoint_, patience);
    const Endpoint address = peer_address(socket.number());
    const auto timeout_ms = static_cast<uint32_t>(terms_.peer_timeout.count());
    Opening opening(std::move(socket), terms_.tls, Join{terms_.job, seat_, timeout_ms});
    finish_opening(opening, patience);
    const Answer& answer = opening.answer();
    if (answer.kind == Answer::Kind::listed_twice && answer.seat < terms_.names.size()) {
      throw Error(ErrorKind::usage,
                  fmt::format("{} and {} are the same worker. List it once.",
                              terms_.names[std::min(seat_, answer.seat)],
                              terms_.names[std::max(seat_, answer.seat)]),
                  name());
    }
    require_welcome(answer);
    const std::scoped_lock lock(mutex_);
    link_.emplace(opening.take_channel(), terms_.peer_timeout);
    view_.stay = ++stays_;
    view_.address = address;
    view_.refusal.reset();
    terms_.news.ring();
  } catch (const LinkFailure& failure) {
    throw Error(ErrorKind::node_lost, explain_refusal(name(), failure), name());
  }
}

void RemoteWorker::stay_until_lost() {
  try {
    while (!stop_.rung()) {
      wake_.take();
      std::unique_lock lock(mutex_);
      if (view_.stay == 0) break;
      link_->tend([this](const Message& message) { hear(message); });
      std::array wishes{link_->wish(), stop_.wish(), wake_.wish()};
      const Duration period = link_->period();
      lock.unlock();
      wait_for_any(wishes, period);
    }
  } catch (const Error& error) {
    dismiss(error);
  } catch (const std::exception& failure) {
    dismiss(last_words(name(), {ErrorKind::node_lost, fmt::format("{}.", failure.what())}));
  }
  const std::scoped_lock lock(mutex_);
  link_.reset();
}

void RemoteWorker::hear(const Message& message) {
  if (const auto* beat = std::get_if<Beat>(&message)) {
    if (std::exchange(view_.roll_call, beat->roll_call) == beat->roll_call) return;
  } else if (const auto* linked = std::get_if<Linked>(&message)) {
    view_.linked_epoch = linked->epoch;
  } else if (const auto* broken = std::get_if<LinkBroken>(&message)) {
    view_.broken = *broken;
  } else if (const auto* reach = std::get_if<Reach>(&message)) {
    if (reached_.size() < max_workers) reached_.push_back(reach->seat);
  } else if (const auto* farewell = std::get_if<Farewell>(&message)) {
    throw last_words(name(), *farewell);
  } else {
    reject_message();
  }
  terms_.news.ring();
}

void RemoteWorker::pause(Duration duration, bool may_hurry) {
  std::array wishes{stop_.wish(), wake_.wish()};
  wait_for_any(std::span(wishes).first(may_hurry ? 2 : 1), duration);
  wake_.take();
}

}  // namespace caravan::tcp
