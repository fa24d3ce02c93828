#include "comm/tcp/worker_job.h"

#include "comm/tcp/socket.h"
#include "os/interrupt.h"

namespace caravan::tcp {
namespace {

bool is_valid_order(const LinkOrder& order) {
  return order.members.empty() ||
         (order.members.size() <= max_workers + 1 && order.rank != Rank::coordinator &&
          index_of(order.rank) < order.members.size());
}

}  // namespace

WorkerJob::WorkerJob(const Join& terms, std::string coordinator, std::unique_ptr<Channel> control,
                     const Tls& tls, const Bell& next_job)
    : terms_(terms),
      coordinator_(std::move(coordinator)),
      tls_(tls),
      next_job_(next_job),
      control_(std::in_place, std::move(control), peer_timeout()) {}

std::optional<std::string> WorkerJob::ending() const {
  const std::scoped_lock lock(mutex_);
  return ending_;
}

void WorkerJob::end(const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  end_locked(reason);
  control_.reset();
}

void WorkerJob::end_locked(const std::string& reason) {
  if (!ending_) ending_ = reason;
  arrivals_.clear();
  trials_.clear();
  news_.ring();
}

std::optional<Duration> WorkerJob::tend(std::vector<pollfd>& wishes) {
  const std::scoped_lock lock(mutex_);
  if (!control_) return std::nullopt;
  try {
    control_->tend([this](const Message& message) { hear(message); });
  } catch (const std::exception& failure) {
    end_locked(fmt::format("the coordinator is lost: {}.", failure.what()));
    control_.reset();
    return std::nullopt;
  }
  tend_trials(wishes);
  wishes.push_back(control_->wish());
  return control_->period();
}

void WorkerJob::hear(const Message& message) {
  if (const auto* beat = std::get_if<Beat>(&message)) {
    if (beat->roll_call != control_->roll_call()) control_->call(beat->roll_call);
  } else if (const auto* order = std::get_if<LinkOrder>(&message)) {
    if (order->epoch <= order_.epoch || !is_valid_order(*order)) reject_message();
    order_ = *order;
    std::erase_if(arrivals_, [this](const auto& each) { return each.second.epoch < order_.epoch; });
    news_.ring();
  } else if (const auto* reach = std::get_if<Reach>(&message)) {
    if (reach->seat >= max_workers) reject_message();
    try {
      trials_[reach->seat] = {*reach, start_connecting(reach->address)};
    } catch (const LinkFailure&) {
      // The coordinator will ask again.
    }
  } else if (std::holds_alternative<Farewell>(message)) {
    end_locked("it is done.");
  } else {
    reject_message();
  }
}

void WorkerJob::tend_trials(std::vector<pollfd>& wishes) {
  std::erase_if(trials_, [&](const auto& each) {
    pollfd outcome{each.second.socket.number(), POLLOUT, 0};
    wait_for_any({&outcome, 1}, {});
    if (outcome.revents == 0) {
      wishes.push_back(outcome);
      return false;
    }
    if (is_connected(outcome.fd)) control_->send(each.second.order);
    return true;
  });
}

void WorkerJob::attach(const Attach& link, std::unique_ptr<Channel> channel) {
  const std::scoped_lock lock(mutex_);
  // A peer may have had its order before we get ours.
  if (ending_ || link.epoch < order_.epoch || index_of(link.from) > max_workers) return;
  Arrival& arrival = arrivals_[link.from];
  if (link.epoch > arrival.epoch) arrival = {link.epoch, std::move(channel)};
  news_.ring();
}

Transport* WorkerJob::next() {
  // A coordinator that still counts on this node must not wait for ever.
  if (transport_ && !plan_ended_) transport_->hang_up_on(Rank::coordinator);
  while (true) {
    const std::optional<LinkOrder> order = await_order();
    transport_.reset();
    if (!order) return nullptr;
    if (order->members.empty()) continue;
    try {
      link(*order);
      return &*transport_;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::node_lost) throw;
    }
  }
}

bool WorkerJob::has_spare_time() const { return !next_job_.rung() && interrupting_signal() == 0; }

std::optional<LinkOrder> WorkerJob::await_order() {
  for (;; news_.wait(signal_period)) {
    throw_if_interrupted();
    news_.take();
    const std::scoped_lock lock(mutex_);
    if (ending_) return std::nullopt;
    if (order_.epoch == epoch_) continue;
    epoch_ = order_.epoch;
    plan_ended_ = false;
    return order_;
  }
}

void WorkerJob::link(const LinkOrder& order) {
  Channels channels = dial_links(tls_, terms_.job, order, peer_timeout(), *this);
  // The dialers keep the deadline, and the coordinator ends the plan if one fails.
  for (check_plan(); !collect_arrivals(order, channels); check_plan()) {
    news_.wait(signal_period);
    throw_if_interrupted();
  }
  transport_.emplace(order, std::move(channels), peer_timeout(), static_cast<Overseer&>(*this));
  send(Linked{order.epoch});
}

bool WorkerJob::collect_arrivals(const LinkOrder& order, Channels& channels) {
  const std::scoped_lock lock(mutex_);
  bool complete = true;
  for (size_t peer = 0; peer < channels.size(); ++peer) {
    if (channels[peer] || rank_at(peer) == order.rank) continue;
    const auto arrival = arrivals_.find(rank_at(peer));
    if (arrival != arrivals_.end() && arrival->second.epoch == order.epoch) {
      channels[peer] = std::move(arrival->second.channel);
    }
    complete &= channels[peer] != nullptr;
  }
  return complete;
}

void WorkerJob::check_plan() {
  if (news_.take()) {
    const std::scoped_lock lock(mutex_);
    plan_ended_ |= ending_ || order_.epoch != epoch_;
  }
  if (plan_ended_) fail_as(ErrorKind::node_lost, "the coordinator has ended this plan.");
}

void WorkerJob::report_broken_link(Rank peer, const std::string& cause) {
  plan_ended_ = true;
  send(LinkBroken{epoch_, peer, cause});
  fail_as(ErrorKind::node_lost, "the link to node {} is broken ({}).", index_of(peer), cause);
}

void WorkerJob::send(const Message& message) {
  const std::scoped_lock lock(mutex_);
  if (control_) control_->send(message);
}

void WorkerJob::leave(const Farewell& farewell) {
  {
    const std::scoped_lock lock(mutex_);
    // The control link stays until the coordinator has read this and hangs up.
    if (!ending_ && control_)
      control_->send(Farewell{farewell.kind, farewell.message.substr(0, 4096)});
    end_locked(farewell.message);
  }
  transport_.reset();
}

}  // namespace caravan::tcp
