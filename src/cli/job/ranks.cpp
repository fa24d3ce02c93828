#include "cli/job/ranks.h"

#include <unistd.h>

#include <cstdlib>

#include "backend/vulkan/vulkan_backend.h"
#include "cli/terminal.h"
#include "comm/mpi/world.h"
#include "node/worker.h"
#include "os/resources.h"

namespace caravan {
namespace {

constexpr int lost_rank_status = 4;

struct Launch {
  explicit Launch(const Launcher& launcher) : library(launcher) {}

  MpiLibrary library;
  MpiWorld world{library};
  const JobOptions* job = nullptr;  ///< It lives as long as the command's Action.
};

std::unique_ptr<Launch> this_launch;

// A launcher kills all ranks once one has failed, so the one that explains must go first.
void let_another_rank_speak() { std::this_thread::sleep_for(std::chrono::seconds(2)); }

void print_error(const Error& error) { print_note(fmt::format("caravan: {}", error.what())); }

void note_narrow_binding() {
  if (std::getenv("OMPI_MCA_orte_bound_at_launch") == nullptr || usable_cores() > 1) return;
  print_note(
      "note: mpirun has bound this rank to one core. With one rank a host, add --bind-to none.");
}

}  // namespace

void join_ranks() {
  const auto launcher = find_launcher([](const char* name) { return std::getenv(name); });
  if (!launcher) return;
  try {
    this_launch = std::make_unique<Launch>(*launcher);
  } catch (const Error& error) {
    if (launcher->rank == 0) throw;
    let_another_rank_speak();
    // Only this host may lack the plug-in.
    if (launcher->first_on_host && !launcher->mpi.empty()) print_error(error);
    ::_exit(1);
  }
}

int leave_ranks(int status) {
  if (!this_launch) return status;
  MpiWorld& world = this_launch->world;
  std::fflush(stdout);
  try {
    return world.finish(status);
  } catch (const Error& loss) {
    if (!is_worker_rank() && status != 0) world.abort(status);
    const bool next_in_line = world.rank() == rank_at(1) && loss.node() == world.name({});
    if (is_worker_rank() && !next_in_line) let_another_rank_speak();
    print_error(loss);
    world.abort(lost_rank_status);
  }
}

uint32_t rank_count() { return this_launch ? this_launch->world.node_count() : 1; }

bool is_worker_rank() { return this_launch && this_launch->world.rank() != Rank::coordinator; }

void settle_ranks(JobOptions& job, const Flags& flags) {
  if (job.launch.local_nodes > 1 || flags.given("--workers")) {
    fail_as(ErrorKind::usage,
            "the launcher's {} ranks are the nodes, so --local and --workers do not apply. Drop "
            "them, or the launcher.",
            rank_count());
  }
  const std::vector<double>& shares = job.engine.shares;
  if (!shares.empty() && (shares.size() != rank_count() || std::ranges::max(shares) == 0)) {
    fail_as(ErrorKind::usage, "--shares takes one share for each of the {} ranks, not all 0.",
            rank_count());
  }
  NodeOptions& node = job.engine.node;
  node.opens_model = true;
  if (job.launch.devices.kind != DeviceChoice::Kind::automatic) {
    DeviceChoice devices = job.launch.devices;
    devices.count = 0;
    // Each rank is one node, and MPI may not survive a fork.
    const std::vector<uint32_t> gpus = choose_gpus(devices, list_vulkan_devices);
    if (!gpus.empty() && (is_worker_rank() || !devices.with_cpu)) {
      node.gpu = gpus[index_of(this_launch->world.rank()) % gpus.size()];
    }
  }
  if (node.threads == 0) {
    node.threads = std::max(usable_cores() / this_launch->library.ranks_on_own_cores(), 1U);
    if (!is_worker_rank()) note_narrow_binding();
  }
  this_launch->job = &job;
}

std::unique_ptr<Cluster> cluster_of_ranks(const LaunchOptions& launch) {
  this_launch->world.begin_job(launch.peer_timeout);
  return std::make_unique<FixedCluster>(this_launch->world);
}

void serve_as_rank(FunctionRef<Action()> parse_arguments) {
  this_launch->world.await_job();
  const Action keeps_options = parse_arguments();
  if (this_launch->job == nullptr)
    fail_as(ErrorKind::usage, "its command runs no model. Give every rank the command of rank 0.");
  serve_coordinator(this_launch->world, this_launch->job->engine.node);
}

void report_to_leader(const Error& failure) { this_launch->world.report(failure); }

}  // namespace caravan
