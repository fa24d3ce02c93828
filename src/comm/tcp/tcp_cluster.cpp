#include "comm/tcp/tcp_cluster.h"

#include <algorithm>
#include <deque>
#include <random>

#include "base/utf8.h"
#include "comm/shared_memory.h"
#include "comm/tcp/broken_links.h"
#include "comm/tcp/remote_worker.h"
#include "comm/tcp/tcp_transport.h"
#include "os/interrupt.h"

namespace caravan::tcp {
namespace {

// Enough for a live worker on a home network to join, and all that a dead host adds to a recovery.
constexpr Duration last_call{150};

uint64_t new_job_id() {
  std::random_device source;
  return uint64_t{source()} << 32 | source();
}

class TcpCluster final : public Cluster, Overseer {
 public:
  TcpCluster(const std::vector<Endpoint>& workers, const Key& key, Duration peer_timeout,
             std::vector<std::string> names)
      : terms_{Tls(key), new_job_id(), peer_timeout, std::move(names)},
        known_stays_(workers.size()) {
    usable_.reserve(workers.size());
    for (const Endpoint& worker : workers) workers_.emplace_back(worker, workers_.size(), terms_);
    await_everyone();
  }

  Transport& connect() override {
    transport_.reset();
    verdict_.reset();
    members_.clear();
    if (linked_once_) {
      call_the_absent();
    } else {
      await_everyone();
    }
    send_orders();
    Channels channels = dial_links(terms_.tls, terms_.job, order_, terms_.peer_timeout, *this);
    await([this] {
      examine();
      return all_members([this](const View& view) { return view.linked_epoch == order_.epoch; });
    });
    linked_once_ = true;
    return transport_.emplace(order_, std::move(channels), terms_.peer_timeout,
                              static_cast<Overseer&>(*this));
  }

  bool outlives_nodes() const override { return true; }
  bool nodes_may_return() const override { return true; }

  bool node_returned() override {
    if (!linked_once_) return false;
    try_broken_links();
    find_usable();
    return std::ranges::any_of(usable_, [this](uint32_t seat) {
      return std::ranges::count(members_, Seat{seat, known_stays_[seat]}) == 0;
    });
  }

 private:
  using View = RemoteWorker::View;

  /// A worker of the current Transport.
  struct Seat {
    uint32_t index;
    uint32_t stay;
    bool operator==(const Seat&) const = default;
  };

  const Bell& bell() const override { return terms_.news; }

  void check_plan() override {
    if (verdict_ || terms_.news.take()) examine();
  }

  [[noreturn]] void report_broken_link(Rank peer, const std::string& cause) override {
    judge(Rank::coordinator, peer, cause);
  }

  /// `done` must come true, or throw, when a worker's own deadline passes.
  template <class Done>
  void await(const Done& done, Duration look_period = signal_period) {
    for (terms_.news.take(); !done(); terms_.news.take()) {
      terms_.news.wait(look_period);
      throw_if_interrupted();
    }
  }

  template <class Holds>
  bool all_members(const Holds& holds) const {
    return std::ranges::all_of(
        members_, [&](const Seat& seat) { return holds(workers_[seat.index].view()); });
  }

  void await_everyone() {
    await([this] {
      bool present = true;
      for (const RemoteWorker& worker : workers_) {
        const View view = worker.view();
        if (view.refusal) throw Error(*view.refusal);
        present &= view.stay != 0;
      }
      return present;
    });
  }

  void call_the_absent() {
    std::vector<uint32_t> failed_before;
    for (RemoteWorker& worker : workers_) {
      failed_before.push_back(worker.view().failed_dials);
      worker.hurry();
    }
    const Clock::time_point deadline = Clock::now() + last_call;
    const auto settled = [&] {
      bool answered = true;
      for (size_t seat = 0; seat < workers_.size(); ++seat) {
        const View view = workers_[seat].view();
        answered &= view.stay != 0 || view.failed_dials != failed_before[seat];
      }
      return answered || Clock::now() >= deadline;
    };
    await(settled, last_call / 10);
  }

  void find_usable() {
    usable_.clear();
    for (uint32_t seat = 0; seat < workers_.size(); ++seat) {
      const uint32_t stay = workers_[seat].stay();
      for (const uint32_t other : workers_[seat].take_reached()) broken_.mend(seat, other);
      if (stay == 0) continue;
      if (std::exchange(known_stays_[seat], stay) != stay) broken_.mend_all_of(seat);
      usable_.push_back(seat);
    }
    broken_.leave_out(usable_);
  }

  void try_broken_links() {
    while (const BrokenLinks::Pair* pair = broken_.next_to_try(Clock::now())) {
      workers_[pair->dialer].send(Reach{pair->listener, workers_[pair->listener].view().address});
    }
  }

  void send_orders() {
    try_broken_links();
    find_usable();
    if (!linked_once_ && usable_.size() < workers_.size()) throw_first_loss();
    order_ = {order_.epoch + 1, Rank::coordinator, {{local_node_name(Rank::coordinator), {}}}};
    for (const uint32_t seat : usable_) {
      members_.push_back({seat, known_stays_[seat]});
      order_.members.push_back({terms_.names[seat], workers_[seat].view().address, seat});
    }
    for (uint32_t seat = 0; seat < workers_.size(); ++seat) {
      const auto place = std::ranges::find(usable_, seat);
      workers_[seat].send(
          place == usable_.end()
              ? LinkOrder{order_.epoch}
              : LinkOrder{order_.epoch, rank_at(place - usable_.begin() + 1), order_.members});
    }
  }

  void throw_first_loss() const {
    for (const RemoteWorker& worker : workers_) {
      if (const std::optional<Error> loss = worker.view().loss) throw Error(*loss);
    }
  }

  [[noreturn]] void conclude(const Error& loss) {
    verdict_ = loss;
    throw Error(loss);
  }

  void throw_if_member_lost() {
    for (const Seat& seat : members_) {
      const View view = workers_[seat.index].view();
      if (view.stay != seat.stay) conclude(*view.loss);
    }
  }

  void examine() {
    if (verdict_) throw Error(*verdict_);
    throw_if_member_lost();
    for (size_t i = 0; i < members_.size(); ++i) {
      const LinkBroken report = workers_[members_[i].index].view().broken;
      if (report.epoch != order_.epoch) continue;
      const bool known = index_of(report.peer) <= members_.size();
      judge(rank_at(i + 1), known ? report.peer : Rank::coordinator, printable(report.cause, 200));
    }
  }

  // A link most often breaks because a node has died, whose control link is about to show that.
  // So the link itself gets the blame only once all have answered a roll call.
  [[noreturn]] void judge(Rank reporter, Rank peer, const std::string& cause) {
    ++roll_call_;
    for (const Seat& seat : members_) workers_[seat.index].call(roll_call_);
    await([this] {
      throw_if_member_lost();
      return all_members([this](const View& view) { return view.roll_call == roll_call_; });
    });
    Rank lost = std::max(reporter, peer);
    Rank other = std::min(reporter, peer);
    const bool between_workers = other != Rank::coordinator && other != lost;
    if (between_workers) {
      const bool forward = dials(order_.members, other, lost);
      broken_.add(seat_of(forward ? other : lost), seat_of(forward ? lost : other), Clock::now());
      find_usable();
      if (std::ranges::count(usable_, seat_of(lost)) > 0) std::swap(lost, other);
    }
    const std::string& name = order_.members[index_of(lost)].name;
    const Error loss(
        ErrorKind::node_lost,
        fmt::format("node {} is lost: its link to {} is broken ({}). Check the network and the "
                    "firewalls between them.",
                    name, between_workers ? order_.members[index_of(other)].name : "this process",
                    cause),
        name);
    if (!between_workers) workers_[seat_of(lost)].dismiss(loss);
    conclude(loss);
  }

  uint32_t seat_of(Rank rank) const { return members_[index_of(rank) - 1].index; }

  JobTerms terms_;
  LinkOrder order_;            ///< The coordinator's own, for the current Transport.
  std::vector<Seat> members_;  ///< By rank, from 1.
  std::optional<TcpTransport> transport_;
  std::optional<Error> verdict_;  ///< What has ended it.
  bool linked_once_ = false;
  uint32_t roll_call_ = 0;
  BrokenLinks broken_;
  std::vector<uint32_t> known_stays_;
  std::vector<uint32_t> usable_;
  std::deque<RemoteWorker> workers_;
};

}  // namespace
}  // namespace caravan::tcp

namespace caravan {

std::unique_ptr<Cluster> make_tcp_cluster(const std::vector<Endpoint>& workers, const Key& key,
                                          std::chrono::milliseconds peer_timeout,
                                          const std::vector<std::string>& names) {
  if (workers.size() > max_workers) {
    fail_as(ErrorKind::usage, "{} workers are given, but a job takes at most {}. Leave some out.",
            workers.size(), max_workers);
  }
  std::vector<std::string> all_names = names;
  while (all_names.size() < workers.size())
    all_names.push_back(to_string(workers[all_names.size()]));
  return std::make_unique<tcp::TcpCluster>(workers, key, peer_timeout, std::move(all_names));
}

}  // namespace caravan
