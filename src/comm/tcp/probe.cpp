#include "comm/tcp/probe.h"

#include <future>

#include "comm/tcp/opening.h"
#include "comm/tcp/socket.h"

namespace caravan {

WorkerStatus probe_worker(const Endpoint& worker, const Key& key,
                          std::chrono::milliseconds timeout) {
  const tcp::Tls tls(key);
  const tcp::Patience patience(timeout);
  std::optional<tcp::Opening> opening;
  try {
    opening.emplace(tcp::connect_to(worker, patience), tls, tcp::Visit{});
    tcp::finish_opening(*opening, patience);
    tcp::require_welcome(opening->answer());
    return {WorkerState::free, opening->version(), ""};
  } catch (const tcp::LinkFailure& failure) {
    return {failure.state(), opening ? opening->version() : "",
            tcp::explain_refusal(to_string(worker), failure)};
  }
}

std::vector<WorkerStatus> probe_workers(const std::vector<Endpoint>& workers, const Key& key,
                                        std::chrono::milliseconds timeout) {
  std::vector<std::future<WorkerStatus>> answers;
  for (const Endpoint& worker : workers) {
    answers.push_back(std::async(std::launch::async, probe_worker, worker, key, timeout));
  }
  std::vector<WorkerStatus> statuses;
  for (std::future<WorkerStatus>& answer : answers) statuses.push_back(answer.get());
  return statuses;
}

}  // namespace caravan
