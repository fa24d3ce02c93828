#include "comm/local_cluster.h"

namespace caravan {

LocalCluster::LocalCluster(const std::vector<ServeJob>& forked,
                           std::chrono::milliseconds peer_timeout)
    : links_(forked.size() + 1) {
  for (const ServeJob& serve : forked) {
    LocalProcess process(links_, rank_at(processes_.size() + 1), peer_timeout, processes_, serve);
    processes_.push_back(std::move(process));
  }
}

LocalCluster::LocalCluster(uint32_t nodes, const std::function<void(Transport&)>& serve)
    : LocalCluster(std::vector<ServeJob>(nodes - 1,
                                         [&](Membership& membership) {
                                           if (Transport* transport = membership.next())
                                             serve(*transport);
                                         }),
                   default_peer_timeout) {}

Transport& LocalCluster::connect() {
  if (transport_) halt_nodes();
  std::vector<Rank> members{Rank::coordinator};
  std::vector<LocalProcess*> alive;
  Lifelines lifelines;
  for (LocalProcess& process : processes_) {
    if (!process.alive()) continue;
    members.push_back(process.rank());
    alive.push_back(&process);
    lifelines.descriptors.push_back(process.lifeline());
  }
  for (LocalProcess* process : alive) process->link(members);
  lifelines.report_loss = [alive](size_t index) { alive[index]->report_loss(); };
  lifelines.check_silence = [alive] {
    for (LocalProcess* process : alive) process->check_silence();
  };
  return transport_.emplace(links_, members, Rank::coordinator, std::move(lifelines));
}

void LocalCluster::halt_nodes() {
  for (LocalProcess& process : processes_) process.ask_to_halt();
  for (LocalProcess& process : processes_) process.wait_until_halted();
  links_.clear();
}

}  // namespace caravan
