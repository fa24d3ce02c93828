#include "engine/sim/sim_cluster.h"

#include "comm/stream_transport.h"
#include "node/worker.h"

namespace caravan::sim {
namespace {

std::string host_name(uint32_t host) { return fmt::format("sim:{}", host); }

std::vector<std::string> host_names(const std::vector<uint32_t>& hosts) {
  std::vector<std::string> names(hosts.size());
  std::ranges::transform(hosts, names.begin(), host_name);
  return names;
}

}  // namespace

class SimCluster::Port final : public StreamTransport {
 public:
  Port(SimCluster& cluster, uint32_t host)
      : StreamTransport(
            rank_at(std::ranges::find(cluster.members_, host) - cluster.members_.begin()),
            host_names(cluster.members_)),
        cluster_(cluster),
        host_(host) {}

  Bytes memory() const override { return {}; }
  void check() override {
    if (host_ == 0) cluster_.throw_if_lost(false);
  }
  void wait_until(Mark mark) override {
    while (!advance(mark)) sleep();
  }

 private:
  size_t write_some(Rank to, std::span<const std::byte> data) override {
    if (cluster_.hosts_[host_].dying) throw Death();
    const size_t moved = cluster_.wire(host_, cluster_.members_[index_of(to)]).write(data);
    if (moved > 0) cluster_.count_operation();
    return moved;
  }
  size_t read_some(Rank from, std::span<std::byte> data) override {
    const size_t moved = cluster_.wire(cluster_.members_[index_of(from)], host_).read(data);
    if (moved > 0) cluster_.idle_turns_ = 0;
    return moved;
  }
  void sleep() override { cluster_.wait_a_turn(host_); }

  SimCluster& cluster_;
  uint32_t host_;
};

class SimCluster::Member final : public Membership {
 public:
  Member(SimCluster& cluster, uint32_t host) : cluster_(cluster), host_(host) {}

  Transport* next() override {
    Host& host = cluster_.hosts_[host_];
    host.linked = false;
    while (!host.invited) {
      if (host.dying) throw Death();
      if (cluster_.over_) return nullptr;
      cluster_.pass_turn(host_);
    }
    host.invited = false;
    host.linked = true;
    return host.port.get();
  }

 private:
  SimCluster& cluster_;
  uint32_t host_;
};

SimCluster::SimCluster(Scenario scenario)
    : scenario_(std::move(scenario)),
      dice_(scenario_.seed),
      turns_(scenario_.nodes.size()),
      hosts_(scenario_.nodes.size()) {
  for (uint32_t host = 1; host < hosts_.size(); ++host) {
    hosts_[host].thread = std::thread([this, host] { live(host); });
  }
}

SimCluster::~SimCluster() {
  end_plan();
  over_ = true;
  while (!std::all_of(hosts_.begin() + 1, hosts_.end(), std::mem_fn(&Host::ended))) pass_turn(0);
  for (uint32_t host = 1; host < hosts_.size(); ++host) hosts_[host].thread.join();
}

void SimCluster::live(uint32_t host) {
  turns_.await(host);
  while (!over_) {
    try {
      Member member(*this, host);
      serve_job(member, scenario_.nodes[host]);
    } catch (const Death&) {
      hosts_[host].dying = false;
    } catch (const std::exception& error) {
      failures_.emplace_back(error.what());
    }
  }
  hosts_[host].linked = false;
  hosts_[host].ended = true;
  turns_.give(0);
}

void SimCluster::count_operation() {
  idle_turns_ = 0;
  for (const Fault& fault : scenario_.faults) {
    Host& host = hosts_[fault.node];
    if (fault.operation != operations_ || host.fault) continue;
    host.fault = fault;
    host.dying = fault.kind != Fault::Kind::cut;
    host.returns_at = now_ + fault.returns_after.value_or(std::chrono::hours(1000));
    struck_.insert(host_name(fault.node));
  }
  ++operations_;
}

bool SimCluster::cut_between(uint32_t from, uint32_t to) const {
  return from != 0 && to != 0 && (hosts_[from].fault || hosts_[to].fault);
}

void SimCluster::pass_turn(uint32_t self) {
  for (const uint32_t from : members_) {
    for (const uint32_t to : members_) {
      if (!cut_between(from, to) && dice_.one_in(2) && wire(from, to).deliver(dice_))
        idle_turns_ = 0;
    }
  }
  uint32_t next = dice_.below(hosts_.size());
  if (hosts_[next].ended) next = 0;
  if (next == self) return;
  turns_.give(next);
  turns_.await(self);
}

void SimCluster::wait_a_turn(uint32_t self) {
  pass_turn(self);
  if (self != 0) {
    if (hosts_[self].dying) throw Death();
    if (members_.empty()) fail_as(ErrorKind::node_lost, "the coordinator has ended this plan.");
    return;
  }
  // After so many turns of the coordinator's, each other node has almost surely had one.
  constexpr uint64_t timeout_turns = 8;
  constexpr uint64_t deadlock_turns = 200;
  throw_if_lost(++idle_turns_ > timeout_turns);
  if (idle_turns_ > deadlock_turns) {
    fail_as(ErrorKind::internal, "all nodes wait for each other. {}",
            failures_.empty() ? "" : failures_[0]);
  }
}

void SimCluster::throw_if_lost(bool also_silent) const {
  for (const uint32_t host : members_) {
    const std::optional<Fault>& fault = hosts_[host].fault;
    if (fault && (also_silent || fault->kind == Fault::Kind::kill)) {
      throw Error(ErrorKind::node_lost, fmt::format("node {} is lost.", host_name(host)),
                  host_name(host));
    }
  }
}

void SimCluster::end_plan() {
  members_.clear();
  for (Host& host : hosts_) host.invited = false;
  while (std::ranges::any_of(hosts_, [](const Host& host) { return host.linked || host.dying; })) {
    pass_turn(0);
  }
}

bool SimCluster::is_back(const Host& host) const { return host.fault && host.returns_at <= now_; }

bool SimCluster::node_returned() {
  return std::ranges::any_of(hosts_, [this](const Host& host) { return is_back(host); });
}

Transport& SimCluster::connect() {
  end_plan();
  idle_turns_ = 0;
  wires_.assign(hosts_.size() * hosts_.size(), Wire(scenario_.wire_capacity));
  for (uint32_t host = 0; host < hosts_.size(); ++host) {
    if (is_back(hosts_[host])) hosts_[host].fault.reset();
    if (!hosts_[host].fault) members_.push_back(host);
  }
  for (const uint32_t host : members_) {
    hosts_[host].port = std::make_unique<Port>(*this, host);
    hosts_[host].invited = host != 0;
  }
  return *hosts_[0].port;
}

}  // namespace caravan::sim
