#include <fcntl.h>
#include <malloc.h>
#include <nlohmann/json.hpp>

#include <mutex>

#include "cli/commands.h"
#include "cli/flags/cache_flags.h"
#include "cli/flags/job_flags.h"
#include "cli/flags/worker_flags.h"
#include "cli/job/device_list.h"
#include "cli/terminal.h"
#include "comm/discovery.h"
#include "comm/tcp/standing_worker.h"
#include "node/gpu.h"
#include "node/weight_cache.h"
#include "node/worker.h"
#include "os/resources.h"

namespace caravan {
namespace {

struct WorkerCommand {
  Endpoint endpoint;
  std::string key_file;
  bool insecure = false;
  NodeOptions node;
  DeviceChoice devices;
};

void choose_lent_device(WorkerCommand& worker, const Flags& flags) {
  if (worker.devices.with_cpu || worker.devices.indices.size() > 1) {
    fail_as(ErrorKind::usage,
            "a worker lends one device. Start one for each, with its own --device and --port.");
  }
  if (flags.given("--isa") && !flags.given("--device")) return;
  const std::vector<uint32_t> gpus = choose_gpus(worker.devices, list_devices_apart);
  if (!gpus.empty()) worker.node.gpu = gpus[0];
}

void declare_worker_flags(Flags& flags, WorkerCommand& worker) {
  flags.value("--host", "ADDRESS", "Where to listen (default: everywhere; without a key, loopback)",
              [&host = worker.endpoint.host](const std::string& text) {
                const bool bracketed = text.starts_with('[') && text.ends_with(']');
                host = bracketed ? text.substr(1, text.size() - 2) : text;
              });
  flags.number("--port", "The port; 0 picks a free one (default: 9990)", worker.endpoint.port, 0,
               65535);
  add_key_file_flag(flags, worker.key_file);
  flags.toggle("--insecure", "Without a key, serves whoever can reach the port", worker.insecure);
  flags.size("--memory", "The most that a job may use, as in 900M or 1.5G", worker.node.memory);
  add_cache_flags(flags, worker.node);
  add_threads_flag(flags, worker.node.threads);
  add_isa_flag(flags, worker.node);
  add_device_flags(flags, worker.devices, worker.node);
  flags.then([&] { choose_lent_device(worker, flags); });
  flags.then(
      [&threads = worker.node.threads] { threads = threads == 0 ? usable_cores() : threads; });
}

// The next job's budget and its reported peak must owe nothing to this one.
class FreshMemory {
 public:
  FreshMemory() {
    const Descriptor control(::open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC));
    [[maybe_unused]] const ssize_t peak_reset = ::write(control.number(), "5", 1);
  }
  ~FreshMemory() {
#ifdef __GLIBC__
    ::malloc_trim(0);
#endif
  }
};

StandingWorker take_port(const WorkerCommand& command, const Key& key) {
  const bool loopback_only = !key && !command.insecure;
  Endpoint endpoint = command.endpoint;
  if (loopback_only && endpoint.host.empty()) endpoint.host = "127.0.0.1";
  if (loopback_only && !names_loopback(endpoint.host)) {
    fail_as(ErrorKind::usage,
            "--host {} would let anybody on the network use this machine, since there is no key. "
            "Run `caravan key` on the coordinator and use the line that it prints, or add "
            "--insecure.",
            printable(endpoint.host));
  }
  return {endpoint, key};
}

void lend_machine(const WorkerCommand& command, const Output& output) {
  const Key key = find_key(command.key_file);
  StandingWorker worker = take_port(command, key);
  if (!key && worker.on_loopback_only()) {
    print_note(
        "There is no key, so only this machine can use this worker. To go further, run `caravan "
        "key` on the coordinator, and here the line that it prints.");
  } else if (!key) {
    print_note("warning: there is no key, so anybody who can reach this port can use this worker.");
  }
  std::optional<Announcement> announcement;
  if (!worker.on_loopback_only()) {
    const std::string& problem = announcement.emplace(worker.address().port).problem();
    if (!problem.empty()) print_note("note: " + problem);
  }
  print_note(describe_cache(command.node));
  if (command.node.gpu) {
    print_note(fmt::format("lending {}; the CPU and each other GPU take a worker of their own",
                           gpu_name(*command.node.gpu)));
  }
  print_note(fmt::format("listening on {}", to_string(worker.address())));
  std::mutex terminal;
  worker.run(
      [&command](Membership& membership) {
        const FreshMemory memory;
        serve_job(membership, command.node);
      },
      [&terminal](const std::string& line) {
        const std::scoped_lock lock(terminal);
        print_note(line);
      });
  print_note("stopped");
  output.result({{"address", to_string(worker.address())}});
}

}  // namespace

Action declare_worker(Flags& flags) {
  return make_action<WorkerCommand>(flags, declare_worker_flags, lend_machine);
}

}  // namespace caravan
