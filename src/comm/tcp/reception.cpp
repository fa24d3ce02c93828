#include "comm/tcp/reception.h"

#include <algorithm>
#include <cerrno>

#include "comm/tcp/socket.h"

namespace caravan::tcp {
namespace {

// All the nodes of the largest job may dial at once.
constexpr size_t max_callers = max_workers + 32;
constexpr Duration opening_limit{5000};
// The news that the last job has ended may be just behind the next request.
constexpr Duration busy_grace{300};
constexpr Duration caller_period{50};
constexpr Duration idle_period = std::chrono::hours(1);
constexpr uint32_t refusals_logged_per_minute = 20;

// Without one, a silent coordinator would hold this worker for ever.
bool has_deadline(const Join& join) {
  return join.peer_timeout_ms > 0 && Duration{join.peer_timeout_ms} <= std::chrono::hours(1);
}

void reply(Opening& opening, const Answer& answer) { send_message(opening.channel(), answer); }

}  // namespace

Reception::Reception(int listener, const Tls& tls, std::function<void(const std::string&)> log)
    : listener_(listener), tls_(tls), log_(std::move(log)), thread_([this] { run(); }) {}

Reception::~Reception() {
  stop_.ring();
  thread_.join();
}

std::shared_ptr<WorkerJob> Reception::next_job(Duration most) {
  job_accepted_.wait(most);
  const std::scoped_lock lock(mutex_);
  job_accepted_.take();
  return std::exchange(accepted_, nullptr);
}

void Reception::run() {
  std::vector<pollfd> wishes;
  while (!stop_.rung()) {
    admit_callers();
    callers_.remove_if([this](Caller& caller) { return attend(caller); });
    wishes = {stop_.wish(), {accepting_ ? listener_ : -1, POLLIN, 0}};
    for (const Caller& caller : callers_) {
      if (!caller.asked) wishes.push_back(caller.opening.channel().wish());
    }
    Duration due = callers_.empty() && accepting_ ? idle_period : caller_period;
    if (job_) {
      const std::optional<Duration> period = job_->tend(wishes);
      due = std::min(due, period.value_or(due));
      if (!period) job_.reset();
    }
    wait_for_any(wishes, due);
  }
}

void Reception::admit_callers() {
  // A few at a time, so that a flood holds up neither heartbeats nor those already admitted.
  for (int admitted = 0; admitted < 8; ++admitted) {
    Descriptor socket = accept_from(listener_);
    // Out of descriptors, the listener stays ready and the loop would spin.
    accepting_ = socket || errno == EAGAIN || errno == ECONNABORTED;
    if (!socket) return;
    if (callers_.size() == max_callers) {
      // The oldest, and first those that have yet to say a word.
      const auto evicted = std::ranges::min_element(
          callers_, {}, [](const Caller& caller) { return caller.opening.greeted(); });
      log_refusal(*evicted, "too many connections are opening at once");
      callers_.erase(evicted);
    }
    std::string host = peer_address(socket.number()).host;
    callers_.push_back({Opening(std::move(socket), tls_), std::move(host)});
  }
}

bool Reception::attend(Caller& caller) {
  try {
    if (caller.opening.advance()) return answer(caller);
    const Duration limit = std::max(opening_limit, job_ ? job_->peer_timeout() : Duration{});
    if (Clock::now() - caller.arrived < limit) return false;
    log_refusal(caller, "it did not introduce itself in " + in_seconds(limit));
  } catch (const std::exception& failure) {
    // Port checks and abandoned dials are not worth a line.
    if (!caller.opening.hung_up()) log_refusal(caller, failure.what());
  }
  return true;
}

bool Reception::answer(Caller& caller) {
  const Message& request = caller.opening.message();
  if (const auto* link = std::get_if<Attach>(&request)) {
    attach(caller, *link);
    return true;
  }
  const auto* join = std::get_if<Join>(&request);
  if (join != nullptr ? !has_deadline(*join) : !std::holds_alternative<Visit>(request)) {
    reject_message();
  }
  if (join != nullptr && job_lasts() && job_->terms().job == join->job) {
    if (job_->terms().seat != join->seat) {
      log_refusal(caller, "it lists this worker twice");
      reply(caller.opening, {Answer::Kind::listed_twice, "", job_->terms().seat});
      return true;
    }
    job_->end("the coordinator had given this worker up, and takes it again.");
  }
  if (job_lasts()) return answer_if_busy(caller, join);
  reply(caller.opening, {Answer::Kind::welcome});
  if (join != nullptr) begin_job(caller, *join);
  return true;
}

void Reception::attach(Caller& caller, const Attach& link) {
  if (!job_lasts() || job_->terms().job != link.job) {
    return reply(caller.opening, {Answer::Kind::no_such_job});
  }
  if (job_->terms().seat != link.seat) return reply(caller.opening, {Answer::Kind::another_seat});
  reply(caller.opening, {Answer::Kind::welcome});
  job_->attach(link, caller.opening.take_channel());
}

bool Reception::answer_if_busy(Caller& caller, const Join* join) {
  if (!caller.asked) caller.asked = Clock::now();
  if (Clock::now() - *caller.asked < busy_grace) return false;
  if (join != nullptr) {
    log_refusal(caller, "this worker is busy with a job from " + job_->coordinator());
  }
  reply(caller.opening, {Answer::Kind::busy, job_->coordinator()});
  return true;
}

void Reception::begin_job(Caller& caller, const Join& join) {
  // The last job may still be unwinding. This one has its heartbeats meanwhile.
  if (job_) job_->end("it is done.");
  job_ = std::make_shared<WorkerJob>(join, caller.host, caller.opening.take_channel(), tls_,
                                     job_accepted_);
  const std::scoped_lock lock(mutex_);
  accepted_ = job_;
  job_accepted_.ring();
}

void Reception::log_refusal(const Caller& caller, const std::string& cause) {
  if (Clock::now() >= log_minute_end_) {
    log_minute_end_ = Clock::now() + std::chrono::minutes(1);
    refusals_this_minute_ = 0;
  }
  if (++refusals_this_minute_ > refusals_logged_per_minute) return;
  const bool last = refusals_this_minute_ == refusals_logged_per_minute;
  log_(fmt::format("refused {}: {}.{}", caller.host, cause,
                   last ? " No more refusals are shown in this minute." : ""));
}

}  // namespace caravan::tcp
