#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/job/launch.h"
#include "cli/job/worker_search.h"
#include "cli/terminal.h"
#include "comm/local_cluster.h"
#include "comm/tcp/tcp_cluster.h"
#include "engine/self_test.h"

namespace caravan {
namespace {

// Gigabit Ethernet gives about 117 MB/s and 0.1 ms.
constexpr double slow_link_bytes_per_s = 40e6;
constexpr double slow_link_latency_s = 1e-3;

struct NodesCommand {
  WorkerChoice workers;
  std::chrono::milliseconds peer_timeout = default_peer_timeout;
};

struct Checkup {
  std::string name;
  std::string state;
  std::string version;
  std::optional<SelfTest> test;
  bool hash_matches = false;
  std::string problem;  ///< What makes it unusable.
  std::vector<std::string> warnings;
};

const char* state_name(WorkerState state) {
  switch (state) {
    case WorkerState::free: return "free";
    case WorkerState::busy: return "busy";
    case WorkerState::wrong_key: return "wrong_key";
    case WorkerState::other_version: return "other_version";
    case WorkerState::unreachable: break;
  }
  return "unreachable";
}

std::vector<std::string> warnings_about(const std::string& name, const NodeResources& node) {
  std::vector<std::string> warnings;
  if (node.link.known() && (node.link.bytes_per_s < slow_link_bytes_per_s ||
                            node.link.latency_s > slow_link_latency_s)) {
    warnings.push_back(fmt::format(
        "{} has a slow link: {:.0f} Mbit/s, {:.2f} ms. It can lend memory, but little speed. Use "
        "gigabit Ethernet on both ends, and check the cable and the switch.",
        name, 8e-6 * node.link.bytes_per_s, 1e3 * node.link.latency_s));
  }
  if (!node.throttling.empty()) {
    warnings.push_back(fmt::format("{} is throttled: {}. Check its power supply and its cooling.",
                                   name, printable(node.throttling, 200)));
  }
  return warnings;
}

// One worker at a time, so that none disturbs another's figures.
Checkup check_worker(const FoundWorker& worker, const Key& key, std::chrono::milliseconds timeout,
                     const SelfTest& own) {
  Checkup checkup{.name = to_string(worker.endpoint),
                  .state = state_name(worker.status.state),
                  .version = printable(worker.status.version),
                  .problem = worker.status.problem};
  if (worker.status.state != WorkerState::free) return checkup;
  try {
    checkup.test = run_self_test(make_tcp_cluster({worker.endpoint}, key, timeout)->connect());
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::interrupted) throw;
    checkup.state = "failed";
    checkup.problem = fmt::format("{} failed its test: {}", checkup.name, error.what());
    return checkup;
  }
  checkup.warnings = warnings_about(checkup.name, checkup.test->resources);
  checkup.hash_matches = checkup.test->agrees_with(own);
  if (!checkup.hash_matches) {
    checkup.problem = fmt::format(
        "{} computes the test hash {}, but this machine {}. Undo any overclocking, test the memory "
        "of both, and run one version on both.",
        checkup.name, checkup.test->logits_hash, own.logits_hash);
  }
  return checkup;
}

Json checkup_json(const Checkup& checkup) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json entry = {{"name", checkup.name},
                {"state", checkup.state},
                {"usable", checkup.problem.empty()},
                {"version", or_null(checkup.version)},
                {"problem", or_null(checkup.problem)},
                {"warnings", checkup.warnings}};
  if (!checkup.test) return entry;
  const NodeResources& node = checkup.test->resources;
  entry.update({{"host", node.host},
                {"device", node.device},
                {"isa", node.isa},
                {"cores", node.cores},
                {"threads", node.threads},
                {"budget_bytes", node.budget.count},
                {"read_bytes_per_s", node.speed.read_bytes_per_s},
                {"int8_products_per_s", node.speed.int8_products_per_s},
                {"link_latency_s", node.link.latency_s},
                {"link_bytes_per_s", node.link.bytes_per_s},
                {"test_hash", checkup.test->logits_hash},
                {"hash_matches", checkup.hash_matches}});
  return entry;
}

std::string checkup_line(const Checkup& checkup) {
  std::string line = fmt::format("{}  {}", checkup.name, checkup.state);
  if (!checkup.version.empty()) line += fmt::format("  version {}", checkup.version);
  if (!checkup.test) return line + "\n";
  const NodeResources& node = checkup.test->resources;
  const char* agreement = node.gpu ? "is a GPU's, and the logits are close" : "matches";
  return fmt::format(
      "{}  test hash {}\n"
      "  {}: {} of memory, {} of {} cores, {}\n"
      "  speed {:.1f} GB/s, {:.0f} GOPS; link {:.2f} ms, {:.0f} Mbit/s\n",
      line, checkup.hash_matches ? agreement : "DIFFERS", printable(node.host),
      to_string(node.budget), node.threads, node.cores, printable(node.isa),
      1e-9 * node.speed.read_bytes_per_s, 2e-9 * node.speed.int8_products_per_s,
      1e3 * node.link.latency_s, 8e-6 * node.link.bytes_per_s);
}

std::vector<FoundWorker> workers_to_check(const NodesCommand& command, const Key& key) {
  std::vector<FoundWorker> workers;
  const std::vector<Endpoint>& listed = command.workers.listed;
  for (const WorkerStatus& status : probe_workers(listed, key, command.peer_timeout))
    workers.push_back({listed[workers.size()], status});
  std::ranges::copy(search_workers(command.workers, key, command.peer_timeout),
                    std::back_inserter(workers));
  if (workers.empty()) fail_to_find_workers();
  return workers;
}

void declare_nodes_flags(Flags& flags, NodesCommand& nodes) {
  add_worker_choice_flags(flags, nodes.workers);
  add_peer_timeout_flag(flags, nodes.peer_timeout);
  flags.then([&workers = nodes.workers] { workers.discover |= workers.listed.empty(); });
}

void check_nodes(const NodesCommand& command, const Output& output) {
  const Key key = find_key(command.workers.key_file);
  const std::vector<FoundWorker> workers = workers_to_check(command, key);
  LocalCluster alone(1, [](Transport& /*transport*/) {});
  const SelfTest own = run_self_test(alone.connect());

  Json result = {{"test_hash", own.logits_hash}, {"nodes", Json::array()}};
  std::vector<std::string> unusable;
  for (const FoundWorker& worker : workers) {
    const Checkup checkup = check_worker(worker, key, command.peer_timeout, own);
    output.text(checkup_line(checkup));
    result["nodes"].push_back(checkup_json(checkup));
    for (const std::string& warning : checkup.warnings) print_note("warning: " + warning);
    if (checkup.problem.empty()) continue;
    print_note(checkup.problem);
    unusable.push_back(checkup.name);
  }
  if (unusable.empty()) return output.result(result);
  const Error failure(ErrorKind::node_lost,
                      fmt::format("{} of {} workers cannot be used now, {} first.", unusable.size(),
                                  workers.size(), unusable.front()),
                      unusable.front());
  throw ErrorWithResult(failure, std::make_shared<const Json>(std::move(result)));
}

}  // namespace

Action declare_nodes(Flags& flags) {
  return make_action<NodesCommand>(flags, declare_nodes_flags, check_nodes);
}

}  // namespace caravan
