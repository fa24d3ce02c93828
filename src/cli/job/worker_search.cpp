#include "cli/job/worker_search.h"

#include "cli/terminal.h"
#include "comm/discovery.h"

namespace caravan {
namespace {

bool is_listed(const AnnouncedWorker& worker, const WorkerChoice& choice) {
  const std::string host = worker.service.substr(0, worker.service.find(':'));
  return std::ranges::any_of(choice.listed, [&](const Endpoint& listed) {
    return listed.port == worker.port && (listed.host == host || listed.host == host + ".local" ||
                                          std::ranges::count(worker.addresses, listed.host) > 0);
  });
}

}  // namespace

std::vector<FoundWorker> search_workers(const WorkerChoice& choice, const Key& key,
                                        std::chrono::milliseconds timeout) {
  if (!choice.discover) return {};
  std::vector<AnnouncedWorker> announced = discover_workers();
  std::erase_if(announced,
                [&](const AnnouncedWorker& worker) { return is_listed(worker, choice); });
  announced.resize(std::min<size_t>(announced.size(), max_workers));

  constexpr size_t most_addresses = 4;
  std::vector<Endpoint> endpoints;
  for (AnnouncedWorker& worker : announced) {
    worker.addresses.resize(std::min(worker.addresses.size(), most_addresses));
    for (const std::string& address : worker.addresses) endpoints.push_back({address, worker.port});
  }
  const std::vector<WorkerStatus> statuses = probe_workers(endpoints, key, timeout);

  std::vector<FoundWorker> found;
  size_t first = 0;
  for (const AnnouncedWorker& worker : announced) {
    size_t best = first;
    for (size_t i = first + worker.addresses.size(); i-- > first;) {
      if (statuses[i].state != WorkerState::unreachable) best = i;
    }
    first += worker.addresses.size();
    // A worker that was restarted may still be listed under its last name too.
    if (std::ranges::count(found, endpoints[best], &FoundWorker::endpoint) == 0)
      found.push_back({endpoints[best], statuses[best], worker.on_this_host});
  }
  return found;
}

std::vector<Endpoint> list_workers(const WorkerChoice& choice, const Key& key,
                                   std::chrono::milliseconds timeout) {
  std::vector<Endpoint> workers = choice.listed;
  for (const FoundWorker& found : search_workers(choice, key, timeout)) {
    const std::string name = to_string(found.endpoint);
    if (found.on_this_host) {
      print_note(fmt::format("note: leaving out {}, whose cores this process uses itself.", name));
    } else if (found.status.state != WorkerState::free) {
      print_note(fmt::format("note: leaving out {}: {}", name, found.status.problem));
    } else if (workers.size() < max_workers) {
      workers.push_back(found.endpoint);
    }
  }
  if (workers.empty()) fail_to_find_workers();
  return workers;
}

void fail_to_find_workers() {
  fail_as(ErrorKind::node_lost,
          "found no worker to use. Start `caravan worker` with the cluster's key on other machines "
          "of this network, or name them: --workers HOST,HOST.");
}

}  // namespace caravan
